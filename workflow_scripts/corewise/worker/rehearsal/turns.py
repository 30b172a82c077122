"""Holds a rehearsed script between its turns, and keeps a clock that stands still meanwhile."""

from __future__ import annotations

import json
import math
import os
import time
from collections import Counter
from typing import Any

from corewise.worker import cores, door

# Taken before the user's code runs, which may replace the one in `time`.
_perf_counter = time.perf_counter


class TurnTaker:
    def __init__(self, address: str) -> None:
        """With no `address`, the script runs alone and is never held."""
        self.address = address if os.environ.get("RANK", "0") == "0" else ""
        self.pipe: Any = None
        self.held_s = 0.0
        self.ends_at = math.inf

    def clock(self) -> float:
        return _perf_counter() - self.held_s

    def hold_if_due(self, events: Counter[str]) -> None:
        if self.clock() >= self.ends_at:
            self.hold(events)

    def hold(self, events: Counter[str]) -> None:
        """Report how far it has come, and rest in a read with no timeout until the next turn."""
        if not self.address:
            return
        began = _perf_counter()
        try:
            self.pipe = self.pipe or door.connect(self.address)
            self.pipe.write(
                json.dumps({"events": events, "core": cores.current()}).encode() + b"\n"
            )
            self.pipe.flush()
            turn_s, core = json.loads(self.pipe.readline())
            cores.move_to(core)
        except (OSError, ValueError):  # another process of the command has the turns
            self.address, turn_s = "", math.inf
        self.held_s += _perf_counter() - began
        self.ends_at = self.clock() + turn_s
