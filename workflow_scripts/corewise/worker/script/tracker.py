"""Counts one process's steps of every kind, as the observers tell of them."""

from __future__ import annotations

import _thread
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from corewise.worker import observers
from corewise.worker.own_code import own_place
from corewise.worker.script.reporter import Reporter
from corewise.worker.script.stop import stop_if_asked

# Writing an event takes about 30 µs, so quicker steps are reported several at a time.
WRITE_EVERY_S = 0.002
# After one of these, no file is half written. A line or a bar may come in the middle of a save.
SAFE_TO_STOP = ("optimizer", "backward", "model", "loader")
# By this step, a script that is not held has used its model, its loader and its optimizer.
UNHELD_WARM_UP = 2


class Tracker:
    def __init__(
        self,
        reporter: Reporter,
        folder: str,
        kinds: Sequence[str],
        key: str | None,
        address: str,
        warm_up: int,
    ) -> None:
        """With a `key`, only that source counts, and with a `warm_up` it takes turns."""
        self.reporter, self.folder, self.key, self.address = reporter, folder, key, address
        self.kinds = list(kinds)
        self.data_wait_s: Callable[[], float | None] = lambda: None
        self.inspector = observers.installed()
        self.trial: Any = None
        self.warm_up = warm_up
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self.lock = _thread.RLock()
        self.counts: dict[tuple[str, str], int] = {}
        self.written_at: dict[tuple[str, str], float] = {}
        self.gate = None
        if self.warm_up:
            from corewise.worker.script.gate import Gate  # one that is not held needs no ctypes

            self.gate = Gate(self.address, self.folder, self._read_back)
        self.can_stop = False
        self.last_mark = ""

    def step(
        self,
        kind: str,
        key: str,
        advance: int = 1,
        about: Callable[[], dict[str, Any]] = dict,
        **news: Any,
    ) -> None:
        """`about` is asked at a source's first step, and `news` go with each."""
        is_counted = kind in self.kinds and self.key in (None, key)
        if is_counted and advance > 0 and not is_loader_worker():
            with self.lock:
                self._count(kind, key, advance, about, news)
                if self.inspector:
                    self.inspector.on_step(kind, key)
        is_ours = is_counted and self.key is not None and kind in SAFE_TO_STOP
        if is_ours or (kind == "optimizer" and (is_counted or kind not in self.kinds)):
            if not self.can_stop:
                self.can_stop = True
                self.reporter.write(can_stop=True)
            stop_if_asked(self.folder)

    def mark(self, name: str) -> None:
        """Note something that happens between steps, to name a pause by."""
        if name != self.last_mark:
            self.last_mark = name
            self.reporter.write(mark=name, at=time.monotonic())

    def facts(self) -> None:
        if not is_loader_worker():  # its one thread says nothing about the script
            self.reporter.facts(self.data_wait_s())

    def facts_if_due(self) -> None:
        if time.monotonic() > self.reporter.facts_due:
            self.facts()

    def _count(
        self, kind: str, key: str, advance: int, about: Callable[[], Any], news: dict[str, Any]
    ) -> None:
        source = kind, key
        if source not in self.counts:
            advance = 1
            news["about"] = {"place": own_place(), **about()}
            if not self.gate:
                self.facts()
        count = self.counts[source] = self.counts.get(source, 0) + advance
        if self.gate:
            if self.gate.is_reached(count):
                if self.trial and count >= self.warm_up:
                    self.trial.is_warm = True
                self.gate.hold(self.data_wait_s())
            return
        if self.trial and count - advance < UNHELD_WARM_UP <= count:
            self.trial.report()  # it may be killed before it can do so at its exit
        now = time.monotonic()
        if now - self.written_at.get(source, 0.0) >= WRITE_EVERY_S:
            self.written_at[source], self.last_mark = now, ""
            waited_s = self.data_wait_s()
            self.reporter.write(step=source, count=count, at=now, data_wait_s=waited_s, **news)
            self.facts_if_due()

    def _read_back(self) -> None:
        """Only once all turns are over: reading the facts leaves holes in the heap."""
        if self.trial:
            self.trial.report()
        self.facts()


def is_loader_worker() -> bool:
    worker = sys.modules.get("torch.utils.data._utils.worker")
    return getattr(worker, "_worker_info", None) is not None
