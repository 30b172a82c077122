"""Tells the supervisor what a process does, in a file with a line of JSON for each event."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

from corewise.worker import native
from corewise.worker.own_code import own_files

# Reading them takes a few milliseconds.
FACTS_EVERY_S = 5.0


class Reporter:
    def __init__(self, folder: str, variables: Sequence[str]) -> None:
        """`variables` are the names of those whose values may be told."""
        self.path, self.variables = f"{folder}/events", variables
        self.facts_due = 0.0
        self.cpus_at_start = self.cpus_after_import = len(os.sched_getaffinity(0))
        self.modules: set[str] = set()
        self.import_log: Any = None

    def write(self, **event: Any) -> None:
        # Opened afresh each time: scripts and their children close and reuse descriptors.
        try:
            with open(self.path, "a") as events:
                events.write(json.dumps({"pid": os.getpid(), **event}) + "\n")
        except OSError:
            pass  # the run is over, or the disk is full; neither is the script's concern

    def tell(self, **news: Any) -> None:
        """For `Events.told`."""
        self.write(told=news)

    def facts(self, data_wait_s: float | None) -> None:
        self.facts_due = time.monotonic() + FACTS_EVERY_S
        facts = {
            **native.describe_process(),
            "cpus_at_start": self.cpus_at_start,
            "cpus_after_import": self.cpus_after_import,
            "variables": {name: os.environ[name] for name in self.variables if name in os.environ},
        }
        new = {name: one for name, one in list(sys.modules.items()) if name not in self.modules}
        if "__file__" not in vars(sys.modules["__main__"]):
            new.pop("__main__", None)  # the script has not begun
        self.modules.update(new)
        self.write(
            facts=facts,
            python=sys.executable,
            files=own_files(new.values()),
            imports=self.import_log.so_far() if self.import_log else {},
            at=time.monotonic(),
            data_wait_s=data_wait_s,
        )
