"""How worker processes and loader workers start."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from corewise.records.cells import Layout
from corewise.records.modes import Mode
from corewise.changes.base import Seen, Setting


class StartMethod(Setting):
    about = "How processes start."
    values = ("forkserver", "spawn")
    default = "forkserver"

    def bears_on(self, name: str, mode: Mode) -> bool:
        return mode.has_processes

    def arrange(self, value: str, layout: Layout) -> Layout:
        return replace(layout, start_method=value)

    def on_loader(self, value: str, arguments: dict[str, Any]) -> None:
        if arguments.get("num_workers"):
            arguments["multiprocessing_context"] = value

    def shows(self, value: str, seen: Seen) -> bool:
        contexts = filter(None, (loader.multiprocessing_context for loader in seen.loaders))
        return any(context.get_start_method() == value for context in contexts)


SETTING = StartMethod()
