"""Physical cores of its own for each worker. `plan.pinning` deals them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from corewise.changes.base import Setting, Situation
from corewise.records.cells import Layout
from corewise.records.modes import MODES


class Pin(Setting):
    about = "Give each worker physical cores of its own."
    values = "flag"
    default = False
    rank = 25
    from_outside = True

    def arrange(self, value: bool, layout: Layout) -> Layout:
        return replace(layout, is_pinned=True)

    def trials(self, situation: Situation) -> Sequence[bool]:
        return [True]

    def suits(self, value: bool, layout: Layout, situation: Situation) -> bool:
        mode = MODES[layout.mode]
        has_parallel_workers = mode.counts == "workers" and mode.engine != "tasks"
        threads = layout.workers * (layout.native_threads or 1)
        return has_parallel_workers and threads <= situation.machine.whole_cores


SETTING = Pin()
