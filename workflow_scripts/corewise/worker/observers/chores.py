"""Counts what any Python program may do again and again: collect, open files, block a loop."""

from __future__ import annotations

import functools
import gc
import os
import time
from dataclasses import dataclass, field
from typing import Any

from corewise.worker.imports import after_import
from corewise.worker.observers.notebook import Line, Notebook, as_json, here

# With more than this, a line is going through a data set.
MOST_FILES = 64
NOT_DATA_STARTS = ("/proc/", "/sys/", "/dev/")
NOT_DATA_ENDS = (".py", ".pyc")
# Timers and other requests are late by this much, which people begin to notice.
LONG_CALLBACK_S = 0.01


@dataclass
class Total:
    count: int = 0
    seconds: float = 0.0
    files: set[str] = field(default_factory=set)
    tasks: int = 0


class Chores:
    def __init__(self, notebook: Notebook) -> None:
        self.notebook = notebook
        self.totals: dict[tuple[str, Line], Total] = {}
        self.is_collecting = False
        self.collection_began = 0.0
        notebook.chapters["repeats"] = self._read
        os.register_at_fork(after_in_child=self.totals.clear)
        self._watch_collections()
        after_import("asyncio", self._watch_callbacks)

    def on_open(self, path: Any, mode: Any, flags: int) -> None:
        if isinstance(path, int) or flags & os.O_ACCMODE != os.O_RDONLY:
            return
        name = os.fsdecode(path)
        is_ours = os.path.dirname(name) == self.notebook.folder
        if is_ours or name.startswith(NOT_DATA_STARTS) or name.endswith(NOT_DATA_ENDS):
            return
        files = self._add("open", here()).files
        if len(files) < MOST_FILES:
            files.add(name)
        self.notebook.write_if_due()

    def _add(self, kind: str, line: Line, seconds: float = 0.0) -> Total:
        total = self.totals.setdefault((kind, line), Total())
        total.count += 1
        total.seconds += seconds
        return total

    def _watch_collections(self) -> None:
        plain = gc.collect

        @functools.wraps(plain)
        def collect(*args: Any, **kwargs: Any) -> int:
            began, self.is_collecting = time.monotonic(), True
            try:
                return plain(*args, **kwargs)
            finally:
                self.is_collecting = False
                self._add("collect", here(), time.monotonic() - began)
                self.notebook.write_if_due()

        def on_collection(phase: str, _: Any) -> None:
            if phase == "start":
                self.collection_began = time.monotonic()
            elif not self.is_collecting:
                self._add("auto_collect", None, time.monotonic() - self.collection_began)

        gc.collect = collect
        gc.callbacks.append(on_collection)

    def _watch_callbacks(self, asyncio: Any) -> None:
        plain = asyncio.Handle._run

        def run(handle: Any) -> None:
            began = time.monotonic()
            plain(handle)
            if (seconds := time.monotonic() - began) >= LONG_CALLBACK_S:
                total = self._add("callback", None, seconds)
                total.tasks = max(total.tasks, len(asyncio.all_tasks(handle._loop)) - 1)
                self.notebook.write_if_due()

        asyncio.Handle._run = run

    def _read(self) -> list[dict[str, Any]]:
        return [
            {
                "kind": kind,
                "place": as_json(line),
                "count": total.count,
                "seconds": total.seconds,
                "variety": len(total.files) or total.tasks,
            }
            for (kind, line), total in list(self.totals.items())
        ]
