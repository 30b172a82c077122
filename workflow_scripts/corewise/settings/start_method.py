"""How worker processes and loader workers start."""

from __future__ import annotations

from dataclasses import replace

from corewise.records.cells import Layout
from corewise.records.modes import Mode
from corewise.settings.base import Setting


class StartMethod(Setting):
    about = "How processes start."
    values = ("forkserver", "spawn")
    default = "forkserver"

    def bears_on(self, name: str, mode: Mode) -> bool:
        return mode.has_processes

    def arrange(self, value: str, layout: Layout) -> Layout:
        return replace(layout, start_method=value)


SETTING = StartMethod()
