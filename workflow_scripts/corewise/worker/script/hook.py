"""Sets up the observers that the supervisor has asked for."""

from __future__ import annotations

import atexit
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from corewise.worker import observers, sandboxed
from corewise.worker.imports import after_import
from corewise.worker.script import COPIES, THREADS, VARIABLE
from corewise.worker.script.reporter import Reporter
from corewise.worker.script.tracker import Tracker


class Hook:
    def __init__(
        self,
        folder: str,
        variables: Sequence[str],
        kinds: Sequence[str],
        key: str | None = None,
        counter: int | None = None,
        address: str = "",
        is_survey: bool = False,
        warm_up: int = 0,
        is_seeded: bool = False,
        heap_seed: int | None = None,
        rehearsal: dict[str, Any] | None = None,
        exports: bool = False,
    ) -> None:
        """It counts the steps of these `kinds`; with a `key`, those of that one source.

        With a `warm_up`, it holds the script between turns, and reports at the `address`.
        `rehearsal` has `rehearse`'s arguments. `exports` says that a runtime is to run its model.
        """
        self.kinds, self.is_survey = kinds, is_survey
        self.reporter = Reporter(folder, variables)
        self.tracker = Tracker(self.reporter, folder, kinds, key, address, warm_up)
        if is_survey:
            from corewise.worker.libraries import ImportLog

            self.reporter.import_log = ImportLog()
        if rehearsal:
            from corewise.worker.rehearsal.session import rehearse

            rehearse(self.reporter, address=address, **rehearsal)
        after_import("torch", self._on_torch)
        if heap_seed is not None:
            from corewise.worker.script.seeded_heap import shuffle_at_first_call

            after_import("torch", lambda _: shuffle_at_first_call(heap_seed))
        if is_survey:
            from corewise.worker.script.site_log import SiteLog

            SiteLog(self.reporter)
        elif is_seeded or exports or THREADS in os.environ:
            from corewise.worker.script.trial import Trial

            self.tracker.trial = Trial(self.reporter, is_seeded, exports)
        if is_seeded:
            from corewise.worker.script.seeding import seed_as_they_load

            seed_as_they_load()
        if {"bar", "line", "progress"}.intersection(kinds):
            self._watch_progress(key, counter)
        self.tracker.facts()
        self.reporter.facts_due = 0.0
        atexit.register(self.tracker.facts)

    def _watch_progress(self, key: str | None, counter: int | None) -> None:
        from corewise.worker.script import progress

        if "bar" in self.kinds:
            after_import("tqdm.std", lambda module: progress.watch_bars(self.tracker, module))
        if self.is_survey:
            progress.report_lines(self.tracker)
        elif key is not None and "bar" not in self.kinds:
            progress.count_lines(self.tracker, self.kinds[0], key, counter)

    def _on_torch(self, torch: Any) -> None:
        from corewise.worker.script.loaders import Loaders
        from corewise.worker.script.models import Models
        from corewise.worker.script.training import Training, mark_events

        self.reporter.cpus_after_import = len(os.sched_getaffinity(0))
        self.tracker.mark("torch")
        try:
            loaders = Loaders(self.tracker, torch, self.is_survey)
            models = Models(self.tracker, self.is_survey) if "model" in self.kinds else None
            Training(self.tracker, loaders, models)
            if self.tracker.key is None:
                mark_events(self.tracker)
        except (KeyError, AttributeError) as error:
            print(f"corewise cannot count steps in this torch: {error}", file=sys.stderr)


def install() -> None:
    sandboxed.install_if_asked()
    asked = json.loads(os.environ.get(VARIABLE, "{}"))
    if asked.get("rehearsal"):
        from corewise.worker.rehearsal.source import rewrite_imports

        rewrite_imports(asked["rehearsal"].pop("edited"))
    if COPIES in os.environ or asked.get("rehearsal"):
        from corewise.worker.script.copies import read_instead

        read_instead(json.loads(os.environ.get(COPIES, "{}")), bool(asked.get("rehearsal")))
    if asked:
        observers.install_if_asked()
        Hook(**asked)
    elif THREADS in os.environ:
        from corewise.worker.script.threads import ThreadCount

        ThreadCount(int(os.environ[THREADS]))
