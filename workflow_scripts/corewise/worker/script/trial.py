"""In a script that is being measured: tells of its first step, its threads and its exports."""

from __future__ import annotations

import atexit
import os
from typing import Any

from corewise.worker import events
from corewise.worker.imports import after_import
from corewise.worker.script import THREADS
from corewise.worker.script.reporter import Reporter
from corewise.worker.script.threads import ThreadCount
from corewise.worker.script.tracker import is_loader_worker


class Trial:
    def __init__(
        self, reporter: Reporter, folder: str, checks: bool, exported: dict[str, Any]
    ) -> None:
        """With `checks`, its first step is noted. `exported` has the settings that export."""
        self.reporter, self.exported = reporter, exported
        self.threads = ThreadCount(int(os.environ[THREADS])) if THREADS in os.environ else None
        self.first_step = None
        self.models: dict[str, Any] = {}
        if checks:
            from corewise.worker.script.first_step import FirstStepLog

            self.first_step = FirstStepLog(reporter, folder)
        if exported:
            after_import("torch", lambda _: events.MODEL_CALL.before(self._on_call))
        atexit.register(self._at_exit)

    def when_warm(self) -> None:
        if self.first_step:
            self.first_step.end()
            self.first_step.end_seeding()

    def report(self) -> None:
        self.reporter.tell(is_overruling=bool(self.threads and self.threads.is_overruling))
        if self.exported:
            from corewise.worker import enforce

            self.reporter.tell(exports=enforce.exports(self.exported, list(self.models.values())))

    def _on_call(self, model: Any, /, *_: Any, **__: Any) -> None:
        self.models[type(model).__name__] = model

    def _at_exit(self) -> None:
        if not is_loader_worker():
            if self.first_step:
                self.first_step.end()
            self.report()
