"""Engines: the ways to run several workers. `plan.modes` maps each mode to one of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

# Imported on demand, so that a plain loop does not pay for asyncio or torch.distributed.
ENGINES = {
    "single": "single:Single",
    "asyncio": "tasks:Tasks",
    "threads": "threads:Threads",
    "processes": "processes:Processes",
    "ddp": "training:Ddp",
    "hogwild": "training:Hogwild",
}


class Engine(Protocol):
    size: int
    lockstep: bool

    def each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        """Call a method of every worker at once, and return when the last has ended."""
