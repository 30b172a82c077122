"""How worker processes and loader workers start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from corewise.changes.base import Setting, Start
from corewise.records.cells import Layout
from corewise.records.edits import Edit, SetKeywords
from corewise.records.modes import Mode
from corewise.records.sites import Sites


class StartMethod(Setting):
    about = "How processes start."
    values = ("forkserver", "spawn")
    default = "forkserver"

    def bears_on(self, name: str, mode: Mode) -> bool:
        return mode.has_processes

    def arrange(self, value: str, layout: Layout) -> Layout:
        return replace(layout, start_method=value)

    def edits(self, value: str, start: Start, sites: Sites) -> Sequence[Edit]:
        context: dict[str, str | None] = {"multiprocessing_context": f'"{value}"'}
        return [SetKeywords(one.made, one.name, context) for one in sites.loaders[:1]]


SETTING = StartMethod()
