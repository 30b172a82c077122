"""Times commands to their ends, with nothing of corewise inside them.

They take turns, since a shared machine's speed drifts by more than most gains between two runs.
"""

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

# Long enough that cold caches at a turn's start cost nothing that can be seen.
TURN_S = 1.0


@dataclass
class PlainRun:
    command: str
    folder: Path
    log: Path
    pace: float = 1.0
    """How many times as fast as the first it should be. Runs then end at about the same time."""
    seconds: float = 0.0
    process: subprocess.Popen | None = None

    @property
    def is_over(self):
        return self.process is not None and self.process.returncode is not None

    @property
    def has_failed(self):
        return bool(self.process.returncode)

    def take_turn(self):
        began = time.monotonic()
        if self.process is None:
            with open(self.log, "w") as log:
                self.process = subprocess.Popen(
                    self.command, shell=True, cwd=self.folder, stdout=log, stderr=log
                )
        self.send(signal.SIGCONT)
        try:
            self.process.wait(TURN_S)
        except subprocess.TimeoutExpired:
            self.send(signal.SIGSTOP)
        self.seconds += time.monotonic() - began

    def send(self, number):
        if self.process is None or self.is_over:
            return
        root = psutil.Process(self.process.pid)
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)


def in_turns(runs):
    try:
        while going := [run for run in runs if not run.is_over]:
            min(going, key=lambda run: run.seconds * run.pace).take_turn()
    finally:
        for run in runs:
            run.send(signal.SIGKILL)
