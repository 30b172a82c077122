"""Shows a run's progress on one line, in place of Snakemake's block for every job."""

import logging
import sys
import time
from typing import NoReturn

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from corewise.flow.invocation import Invocation
from corewise.flow.job import EXPLAINED
from corewise.measure.notices import CLEAR_LINE, notify
from corewise.start import STOPPED

# In a log file, a line this often shows life without burying the answer.
LOG_EVERY_S = 20.0
BAR_WIDTH = 24


class Display(logging.Filter):
    """It draws only when a job ends: a refreshing display would run beside the timed work."""

    def __init__(self) -> None:
        super().__init__()
        self.live = sys.stderr.isatty()
        self.shown_at = time.monotonic()
        columns = BarColumn(BAR_WIDTH), "{task.completed} of {task.total} jobs", TimeElapsedColumn()
        # It is never started, which would hide the cursor and leave it so after a kill.
        self.progress = Progress(*columns, console=Console(stderr=True))
        self.task = self.progress.add_task("")
        self.rule = ""
        self.dry = self.silent = self.has_said_all = False

    def say(self, text: str) -> None:
        if not self.silent:
            notify(text)

    def passing(self, text: str) -> None:
        """A line that the next one replaces."""
        if self.live:
            print(CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self.shown_at > LOG_EVERY_S:
            self.shown_at = time.monotonic()
            self.say(text)

    def stop(self, message: str) -> NoReturn:
        self.silent = False
        self.say(message)
        sys.exit(2)

    def ask(self, warning: str) -> None:
        """On a terminal, go on only if the user says so."""
        notify(warning)
        if self.live and sys.stdin is not None and sys.stdin.isatty():
            print("Go on with real writes? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                self.stop("Nothing was run.")

    def interrupted(self) -> None:
        """Snakemake would report the job that we kill as an error, in a block of twenty lines."""
        self.has_said_all = True
        notify(STOPPED)

    def take_over(self, invocation: Invocation) -> None:
        """Snakemake's log file still gets everything, and so does --verbose or -p."""
        self.dry, self.silent = invocation.is_dry_run, invocation.is_silent
        if not invocation.shows_jobs:
            for handler in logging.getLogger("snakemake.logging").handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.filters.insert(0, self)

    def filter(self, record: logging.LogRecord) -> bool:
        event = str(getattr(record, "event", ""))
        if f"non-zero exit status {EXPLAINED}." in record.getMessage():
            self.has_said_all = True
        if self.has_said_all:
            return False
        if self.dry:
            return event not in ("job_info", "group_info", "shellcmd")
        if event == "job_info":
            self.rule = getattr(record, "rule_name", "")
            if self.rule == "report":
                self.passing("Writing the report.")
        elif event == "progress" and self.rule in ("measure", "decide"):
            self._progress(getattr(record, "done", 0), getattr(record, "total", 1))
        if self.rule == "all":
            return False  # it has said what failed; "Error in rule all" would add nothing
        if record.levelno >= logging.WARNING and self.live:
            print(CLEAR_LINE, end="", file=sys.stderr)
        return record.levelno >= logging.WARNING

    def _progress(self, done: int, total: int) -> None:
        self.progress.update(self.task, completed=done, total=total)
        with self.progress.console.capture() as capture:
            self.progress.console.print(self.progress)
        self.passing(capture.get().rstrip())
