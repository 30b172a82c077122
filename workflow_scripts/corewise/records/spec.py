"""How a function is run, and what else the supervisor asks of a worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Setup:
    """A workload and its share of the machine. None leaves a thing as the workload has it."""

    use: str
    params: dict[str, Any] = field(default_factory=dict)
    workers: int = 1
    native_threads: int | None = None
    loader_workers: int | None = None
    masks: list[list[int]] | None = None
    """The CPUs of each worker, followed by those of each loader worker."""
    preload: list[str] = field(default_factory=list)
    """Libraries that the workload is known to import, for a forkserver to import once."""
    as_today: bool = False
    start_method: str | None = None


@dataclass(frozen=True)
class Spec(Setup):
    """One side of a round."""

    engine: str = "single"
    settings: dict[str, Any] = field(default_factory=dict)
    heap_seed: int | None = None
    checked_steps: int = 1
    """How many steps' outputs are kept, unless it trains."""
    scores: bool = False
    """Whether the workload's "score" is taken, if it has one."""
    is_forked: bool = False
    """Its libraries were loaded before its thread counts were in the environment."""

    @property
    def shares_build(self) -> bool:
        return self.engine == "threads"
