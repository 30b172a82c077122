"""Collects the observers' notes, and writes them out for the supervisor every so often."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import time
from collections.abc import Callable
from typing import Any, Optional

from corewise.worker.own_code import own_lines

# Writing takes about a millisecond.
WRITE_EVERY_S = 0.25

Line = Optional[tuple[str, int]]


def here() -> Line:
    return next(own_lines(), None)


def as_json(line: Line) -> dict[str, Any] | None:
    """`measure.sightings` knows a line of the user's by this one key."""
    return {"line_at": line} if line else None


class Notebook:
    """Each page is a line of JSON in the process's own file, with all that is known by then."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.chapters: dict[str, Callable[[], Any]] = {}
        self.due = 0.0
        atexit.register(self.write)

    def write_if_due(self) -> None:
        if time.monotonic() >= self.due:
            self.write()

    def write(self, **more: Any) -> None:
        now = time.monotonic()
        self.due = now + WRITE_EVERY_S
        # Other threads may change the notes meanwhile, and the run may be over.
        with contextlib.suppress(Exception):
            page = {"at": now, **{name: read() for name, read in self.chapters.items()}, **more}
            with open(f"{self.folder}/notes-{os.getpid()}", "a") as file:
                file.write(json.dumps(page) + "\n")
