"""What the supervisor asks of a worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Spec:
    """One side of a round. None means "leave it as the user has it"."""

    use: str
    params: dict[str, Any] = field(default_factory=dict)
    engine: str = "single"
    workers: int = 1
    native_threads: int | None = None
    loader_workers: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    masks: list[list[int]] | None = None
    """The CPUs of each worker, followed by those of each loader worker."""
    preload: list[str] = field(default_factory=list)
    """Libraries that the workload is known to import, for a forkserver to import once."""
    heap_seed: int | None = None
    as_today: bool = False
    start_method: str | None = None
    checked_steps: int = 1
    """How many steps' outputs are kept, unless it trains."""
    scores: bool = False
    """Whether the workload's "score" is taken, if it has one."""
    is_forked: bool = False
    """Its libraries were loaded before its thread counts were in the environment."""
