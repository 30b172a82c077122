"""Shows a run's progress on one line, in place of Snakemake's block for every job."""

import logging
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.text import Text

from corewise.flow.invocation import Invocation
from corewise.flow.job import EXPLAINED
from corewise.measure.notices import CLEAR_LINE, notify
from corewise.report import words
from corewise.report.outlook import Outlook, TimeLeft
from corewise.start import STOPPED

# In a log file, a line this often shows life without burying the answer.
LOG_EVERY_S = 20.0
BAR_WIDTH = 12


class Display(logging.Filter):
    """It draws only when a job ends: a refreshing display would run beside the timed work."""

    def __init__(self) -> None:
        super().__init__()
        self.live = sys.stderr.isatty()
        self.shown_at = time.monotonic()
        self.console = Console(stderr=True)
        self.time_left = TimeLeft(Outlook(), time.monotonic())
        self.latest_outlook: Callable[[], Outlook] = Outlook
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

    def follow(self, first: Outlook, latest: Callable[[], Outlook]) -> None:
        """`latest` is asked after each checkpoint."""
        self.time_left, self.latest_outlook = TimeLeft(first, time.monotonic()), latest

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
        elif event == "progress" and self.rule == "decide":
            self.time_left.begin_stage(self.latest_outlook(), time.monotonic())
            self._draw()
        elif event == "progress" and self.rule == "measure":
            self.time_left.end_job(time.monotonic())
            self._draw()
        if self.rule == "all":
            return False  # it has said what failed; "Error in rule all" would add nothing
        if record.levelno >= logging.WARNING and self.live:
            print(CLEAR_LINE, end="", file=sys.stderr)
        return record.levelno >= logging.WARNING

    def _draw(self) -> None:
        """Not live, as rich would: that hides the cursor, and a kill leaves it so."""
        state = self.time_left
        left = words.duration(max(1, round(state.left_s)))
        parts = [f"{state.share_done:.0%} done", f"about {left} left", state.outlook.best]
        text = Text(", ".join(filter(None, parts)))
        if not self.live:
            return self.passing(text.plain)
        text.truncate(self.console.width - BAR_WIDTH - 2, overflow="ellipsis")  # or it would wrap
        with self.console.capture() as capture:
            self.console.print(ProgressBar(1, state.share_done, BAR_WIDTH), end=" ")
            self.console.print(text, end="")
        return self.passing(capture.get())
