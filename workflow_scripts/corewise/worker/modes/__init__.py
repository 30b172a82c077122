"""Engines: the ways to run several workers. `records.modes` maps each mode to one of them.

An engine is two files: NAME.py, whose class `Name` is measured, and NAME_plain.py, whose `main`
does the same in the script that a user gets.
"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any, Protocol

from corewise.records.spec import Spec


class Engine(Protocol):
    size: int
    lockstep: bool

    def each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        """Call a method of every worker at once, and return when the last has ended."""


def start_engine(spec: Spec) -> Engine:
    """Imported on demand, so that a plain loop does not pay for asyncio or multiprocessing."""
    module = importlib.import_module(f"{__name__}.{spec.engine}")
    engine: Engine = getattr(module, spec.engine.capitalize())(spec)
    return engine
