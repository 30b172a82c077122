"""Shows a run's progress on one line, in place of Snakemake's block for every job."""

import logging
import sys
import time
from typing import NoReturn

from corewise.report.outlook import Outlook
from corewise.start import STOPPED
from corewise.system.notices import CLEAR_LINE, notify
from corewise.workflow.invocation import Invocation
from corewise.workflow.job import EXPLAINED
from corewise.workflow.progress import ProgressLine


class Display(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self.line = ProgressLine(time.time())
        self.passing = self.line.passing
        self.outlook, self.jobs_done = Outlook(), 0
        self.rule = ""
        self.dry = self.silent = self.has_said_all = False

    def say(self, text: str) -> None:
        if not self.silent:
            notify(text)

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
        self.line.is_silent = self.silent
        if not invocation.shows_jobs:
            for handler in logging.getLogger("snakemake.logging").handlers:
                if handler.name == "DefaultStreamHandler":
                    handler.filters.insert(0, self)

    def follow(self, outlook: Outlook) -> None:
        """Through the matrix. A search job draws the line itself."""
        self.outlook, self.line.began_at = outlook, time.time()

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
        elif event == "progress" and self.rule == "measure":
            self.jobs_done += 1
            self.line.draw(self.outlook.left_s(self.jobs_done, time.time() - self.line.began_at))
        if self.rule == "all":
            return False  # it has said what failed; "Error in rule all" would add nothing
        if record.levelno >= logging.WARNING and self.line.is_live:
            print(CLEAR_LINE, end="", file=sys.stderr)
        return record.levelno >= logging.WARNING
