"""Holds a rehearsed script between its turns, and keeps a clock that stands still meanwhile."""

from __future__ import annotations

import math
import os
import time
from collections import Counter

from corewise.worker.door import Door

# Taken before the user's code runs, which may replace the one in `time`.
_perf_counter = time.perf_counter


class TurnTaker:
    def __init__(self, address: str) -> None:
        """With no `address`, the script runs alone and is never held."""
        self.address = address if os.environ.get("RANK", "0") == "0" else ""
        self.door: Door | None = None
        self.held_s = 0.0
        self.ends_at = math.inf

    def clock(self) -> float:
        return _perf_counter() - self.held_s

    def hold_if_due(self, events: Counter[str]) -> None:
        if self.clock() >= self.ends_at:
            self.hold(events)

    def hold(self, events: Counter[str]) -> None:
        """Reports how far it has come, and returns at its next turn."""
        if not self.address:
            return
        began = _perf_counter()
        try:
            self.door = self.door or Door(self.address)
            self.door.report(events=events)
            turn_s = self.door.await_request()[1]["seconds"]
        except (OSError, ValueError):  # another process of the command has the turns
            self.address, turn_s = "", math.inf
        self.held_s += _perf_counter() - began
        self.ends_at = self.clock() + turn_s
