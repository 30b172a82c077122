"""In a script that is being measured: makes its changes, and tells how they went."""

from __future__ import annotations

import atexit
import sys
from typing import Any

from corewise.records.changes import THREADS, Changes
from corewise.worker.script.reporter import Reporter
from corewise.worker.script.threads import ThreadCount
from corewise.worker.script.tracker import is_loader_worker


class Trial:
    def __init__(self, reporter: Reporter, folder: str, changes: Changes, checks: bool) -> None:
        """With `checks`, its first step is noted."""
        self.reporter = reporter
        self.threads = self.changer = self.first_step = None
        if changes.threads is not None:
            self.threads = ThreadCount(changes.threads, THREADS in changes.written)
        if changes.touches_code or changes.written:
            from corewise.worker.script.changer import Changer

            self.changer = Changer(changes, self.threads)
            self._watch_errors()
        if checks:
            from corewise.worker.script.first_step import FirstStepLog

            self.first_step = FirstStepLog(reporter, folder)
        atexit.register(self._at_exit)

    def when_warm(self) -> None:
        if self.first_step:
            self.first_step.end()
            self.first_step.end_seeding()
        if self.changer:
            self.changer.when_warm()

    def report(self) -> None:
        self.reporter.tell(
            verdict=self.changer.verdict() if self.changer else "",
            exports=self.changer.exports() if self.changer else [],
            is_overruling=bool(self.threads and self.threads.is_overruling),
        )

    def _at_exit(self) -> None:
        if not is_loader_worker():
            if self.first_step:
                self.first_step.end()
            self.report()

    def _watch_errors(self) -> None:
        plain = sys.excepthook

        def note_and_show(kind: Any, error: BaseException, trace: Any) -> None:
            if self.changer and (reason := self.changer.blame(error)):
                self.reporter.tell(raised=reason)
            plain(kind, error, trace)

        sys.excepthook = note_and_show
