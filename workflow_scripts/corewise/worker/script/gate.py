"""Holds a script at a step's end: between its turns, and when it is to be stopped."""

from __future__ import annotations

import json
import os
import time
from typing import Any

STOP_POLL_S = 0.005
# Once the supervisor has hung up, the keeper asks for a stop well within this time.
STOP_FOLLOWS_S = 1.0
LATENCIES_PER_TURN = 200
# In place of the count to go on to: take no step, but tell whether the changes took hold.
REPORT = -1


class Gate:
    """Of all a command's processes, the first to take a step is held. The others run on."""

    def __init__(self, address: str, folder: str) -> None:
        self.address, self.folder = address, folder
        self.pipe: Any = None
        self.is_open = False
        self.until = 1
        self.count = 0
        self.started = self.last = time.monotonic()
        self.latencies_s: list[float] = []

    @property
    def is_asked_to_report(self) -> bool:
        return self.until == REPORT and not self.is_open

    def is_reached(self, count: int) -> bool:
        now = time.monotonic()
        if len(self.latencies_s) < LATENCIES_PER_TURN:
            self.latencies_s.append((now - self.last) / (count - self.count))
        self.count, self.last = count, now
        return count >= self.until and not self.is_open

    def park(self, data_wait_s: float | None) -> None:
        """Report the turn, and rest in a read with no timeout until the next."""
        from corewise.worker import cores, door  # a script that is never held need not load ctypes

        turn = {"count": self.count, "started": self.started, "ended": self.last}
        report = {**turn, "data_wait_s": data_wait_s, "core": cores.current()}
        # Of a fixed width: a text whose length came by chance would stir the script's heap.
        latencies = "".join(f" {seconds:.4e}" for seconds in self.latencies_s)
        try:
            self.pipe = self.pipe or door.connect(self.address)
            self.pipe.write(json.dumps(report).encode())
            self.pipe.write(f"\t{latencies}\n".encode())
            self.pipe.flush()
            self.until, core = json.loads(self.pipe.readline())
            cores.move_to(core)
        except (OSError, ValueError):
            self.is_open = True
            if self.count > 1:
                self._linger()
        self.latencies_s = []
        self.started = self.last = time.monotonic()

    def _linger(self) -> None:
        deadline = time.monotonic() + STOP_FOLLOWS_S
        while time.monotonic() < deadline and not os.path.exists(f"{self.folder}/stop"):
            time.sleep(STOP_POLL_S)


def stop_if_asked(folder: str) -> None:
    """Stay at this step's end until `processes.stopping` has sent its SIGTERM."""
    if not os.path.exists(f"{folder}/stop"):
        return
    import signal

    def leave(*_: Any) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise SystemExit(128 + signal.SIGTERM)  # so files are flushed, and `finally` runs

    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        try:  # noqa: SIM105 - contextlib is not worth its import here
            signal.signal(signal.SIGTERM, leave)
        except ValueError:
            pass  # it trains in a thread of its own
    open(f"{folder}/at-step-end", "w").close()
    while os.path.exists(f"{folder}/stop"):
        time.sleep(STOP_POLL_S)
