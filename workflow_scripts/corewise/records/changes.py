"""What a cell changes in a script, and how its first step then goes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

# The names of the changes that are no setting.
THREADS = "threads"
LOADER_WORKERS = "loader workers"


@dataclass(frozen=True)
class Changes:
    """What a cell changes in a script, beyond its variables. None is "as the script has it"."""

    settings: dict[str, Any] = field(default_factory=dict)
    threads: int | None = None
    loader_workers: int | None = None

    @property
    def touches_code(self) -> bool:
        return bool(self.settings) or self.loader_workers is not None


@dataclass(frozen=True)
class Piece:
    """A tensor in a few numbers, whose distance from another's is about that of the tensors."""

    kind: str
    """`weights`, `inputs`, `outputs`, `gradients` or `updates`."""
    shape: list[int]
    numbers: list[float]
    not_finite: int = 0
    rounding: float = 0.0
    """Below this size, its numbers are mostly rounding."""


@dataclass(frozen=True)
class FirstStep:
    """What a script's first step began with and came to, with seeded generators."""

    pieces: list[Piece]
    precision: float
    """The gap between 1 and the next number, in its coarsest dtype."""
    draws: list[str]
    """Where it drew random numbers: `model`, `layout`, `loading` or `order`."""
    is_resharded: bool = False
    """An iterable dataset has another count of workers, and so deals out other batches."""
