"""How many native threads each worker has."""

from __future__ import annotations

from dataclasses import replace

from corewise.changes.base import Setting
from corewise.records.cells import Layout
from corewise.records.modes import Mode


class ThreadsPerWorker(Setting):
    about = "Native threads in each worker."
    values = "count"
    default = 1
    rank = 0
    from_outside = True
    needs_code = False

    def bears_on(self, name: str, mode: Mode) -> bool:
        return name != "serial" and mode.counts != "native_threads"

    def arrange(self, value: int, layout: Layout) -> Layout:
        return replace(layout, native_threads=value)


SETTING = ThreadsPerWorker()
