"""How long a Python thread may keep the GIL while another waits for it."""

from __future__ import annotations

import sys

from corewise.changes.base import Loaded, Setting
from corewise.records.fix import Lines
from corewise.records.modes import Mode

# CPython keeps it in whole microseconds.
ROUNDING_S = 2e-6


class SwitchInterval(Setting):
    about = "How long a thread may keep the GIL."
    values = "seconds"
    default = 0.005
    rank = 5

    def bears_on(self, name: str, mode: Mode) -> bool:
        return mode.engine == "threads"

    def holds(self, value: float, loaded: Loaded) -> bool:
        return abs(sys.getswitchinterval() - value) < ROUNDING_S

    def lines(self, value: float, shape: str | None) -> Lines:
        return Lines(after_build=(f"sys.setswitchinterval({value})",))


SETTING = SwitchInterval()
