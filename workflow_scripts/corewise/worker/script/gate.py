"""Holds a script at a step's end between its turns."""

from __future__ import annotations

import time
from collections.abc import Callable

from corewise.worker.door import LATENCIES_PER_TURN, Door
from corewise.worker.script.stop import await_stop


class Gate:
    """Of all a command's processes, the first to take a step is held. The others run on."""

    def __init__(self, address: str, folder: str, read_back: Callable[[], None]) -> None:
        self.address, self.folder, self.read_back = address, folder, read_back
        self.door: Door | None = None
        self.is_open = False
        self.count, self.held_at, self.until = 0, 0, 1
        self.started = self.last = time.monotonic()
        self.latencies_s: list[float] = []
        self.waited_s = 0.0

    def is_reached(self, count: int) -> bool:
        now = time.monotonic()
        if len(self.latencies_s) < LATENCIES_PER_TURN:
            self.latencies_s.append((now - self.last) / (count - self.count))
        self.count, self.last = count, now
        return count >= self.until and not self.is_open

    def hold(self, waited_s: float | None) -> None:
        """Reports the turn, and returns at the next. `waited_s` is for data, in all so far."""
        turn = {
            "started": self.started,
            "wall_s": self.last - self.started,
            "steps": self.count - self.held_at,
            "data_wait_s": None if waited_s is None else max(0.0, waited_s - self.waited_s),
        }
        try:
            self.door = self.door or Door(self.address)
            self.door.report(self.latencies_s, **turn)
            name, arguments = self.door.await_request()
            while name == "read_back":
                self.read_back()
                self.door.report()
                name, arguments = self.door.await_request()
            self.until = self.count + arguments["steps"]
        except (OSError, ValueError):
            self.is_open = True
            if self.count > 1:
                await_stop(self.folder)
        self.latencies_s, self.held_at, self.waited_s = [], self.count, waited_s or 0.0
        self.started = self.last = time.monotonic()
