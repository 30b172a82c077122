"""A shell command, which we start unmodified and watch from outside."""

import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from corewise.advise import paste
from corewise.measure import fingerprint
from corewise.measure.command_side import CommandSide
from corewise.measure.launch import Launch
from corewise.measure.log import Log
from corewise.measure.pace import Pace
from corewise.records.fix import Delivery, Fix
from corewise.records.machine import Host
from corewise.records.modes import ModeChoice
from corewise.records.orders import Order
from corewise.records.work import Installation, Profile, Survey, Work
from corewise.search.costs import JOB_OVERHEAD_S

# The plan cannot know how long a command takes without running it.
GUESSED_RUN_S = 3.0


@dataclass
class CommandTarget:
    work: Work
    command: str

    reaches_code = False
    stays_alive = False
    workers_share_work = False
    survey_runs_code = False

    @property
    def label(self) -> str:
        return self.command

    @property
    def modes(self) -> ModeChoice:
        fitting = ("default", "serial", "intra_op", "multiprocessing")
        return ModeChoice("a command", fitting, usual=("intra_op",))

    def may_import(self, *libraries: str) -> bool:
        return True

    def usual_python(self) -> str:
        return shutil.which("python") or sys.executable

    def check(self) -> None:
        """Only the shell can tell."""

    def named_files(self) -> list[str]:
        return fingerprint.command_files(self.work.folder, self.command)

    def survey(self, installation: Installation, host: Host, cache: Path) -> Survey:
        """It may import any of the interpreter's packages."""
        return Survey(Profile("command"), libraries=installation.distributions)

    def round_seconds(self, order: Order, cores: float) -> float:
        return JOB_OVERHEAD_S + 2 * (self.work.stop_after or GUESSED_RUN_S)

    @property
    def guessed_run_s(self) -> float | None:
        return None if self.work.stop_after else GUESSED_RUN_S

    def start_side(self, launch: Launch, pace: Pace, timeout: float, log: Log) -> CommandSide:
        return CommandSide(launch, timeout, log)

    def deliver(self, fix: Fix) -> Delivery:
        command = self.command
        if fix.masks:
            cpus = ",".join(map(str, fix.masks[0]))
            command = f"taskset -c {cpus} sh -c {shlex.quote(command)}"
        return Delivery(paste.as_text(paste.outside_python(self.work, fix, then=[command])))
