"""What the hook is to change in a script, and what it tells of that."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

# The names of the changes that are no setting.
THREADS = "threads"
LOADER_WORKERS = "loader workers"


@dataclass(frozen=True)
class Changes:
    """None means "as the script has it"."""

    settings: dict[str, Any] = field(default_factory=dict)
    threads: int | None = None
    loader_workers: int | None = None
    loader_place: str = ""
    """The `file.py:line` that makes the loader which gets them; empty for every loader."""
    written: list[str] = field(default_factory=list)
    """Those that a patch holds. The hook only checks them."""
    is_on_trial: bool = True
    """If not, it runs for real, and no iterable dataset gets workers but these."""
    sharded: list[str] = field(default_factory=list)
    places: dict[str, list[str]] = field(default_factory=dict)
    """By setting, each `file.py:line` that it is confined to."""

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
