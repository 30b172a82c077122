"""A function that returns the work, which we build and step in workers of our own."""

import contextlib
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from corewise.advise import paste
from corewise.advise.script import script
from corewise.changes import start_cost
from corewise.config.cells import layout_of
from corewise.config.suggestions import suggest
from corewise.measure.forking import may_fork
from corewise.measure.function import FunctionProcess
from corewise.measure.pace import LONG_PAIR_S, NO_LEAD_IN_FROM_S, WATCH_S, Pace
from corewise.measure.process import wait_and_suspend
from corewise.measure.program import WORKER, Program, prepare
from corewise.measure.stepped_run import SteppedRun
from corewise.measure.target import Contender
from corewise.processes import failures
from corewise.processes.log import Log
from corewise.records.cells import Cell
from corewise.records.errors import RefusalError, SkipError
from corewise.records.fix import Delivery, Fix
from corewise.records.machine import Host, Machine
from corewise.records.modes import ModeChoice, modes_for
from corewise.records.orders import Order
from corewise.records.rounds import SideRecord
from corewise.records.storage import from_stored
from corewise.records.work import Installation, Profile, Survey, Work
from corewise.tune.costs import JOB_OVERHEAD_S, crowding
from corewise.worker.workloads import BUILT_INS

BUILT_IN_PACKAGE = "corewise.worker.workloads."
MOST_FILES_SUGGESTED = 20
# An inspection takes about this many times `seconds`.
INSPECTION_SHARE = 5


@dataclass
class FunctionTarget:
    work: Work
    use: str

    is_command = False
    stays_alive = True
    runs_apart = False
    unit = "items"
    workers_share_work = True
    survey_runs_code = True

    @property
    def label(self) -> str:
        return self.use.removeprefix(BUILT_IN_PACKAGE)

    @property
    def against(self) -> "FunctionTarget | None":
        other = self.work.against
        return FunctionTarget(other, str(other.use)) if other else None

    @property
    def modes(self) -> ModeChoice:
        return modes_for(self.work.profile.shape)

    def may_import(self, *libraries: str) -> bool:
        return any(library in self.work.profile.preload for library in libraries)

    def usual_python(self) -> str:
        return sys.executable

    def check(self) -> None:
        path = self._file()
        if path is None or path.is_file():
            return
        near = sorted(other.name for other in path.parent.glob("*.py"))[:MOST_FILES_SUGGESTED]
        hint = suggest(path.name, near) if near else "paths start from the config's folder"
        raise FileNotFoundError(f'there is no file "{self._source()}"; {hint}')

    def named_files(self) -> list[str]:
        path = self._file()
        return [os.path.realpath(path)] if path else []

    def changes(self, cache: Path) -> list[str]:
        return []  # its survey names them all

    def survey(self, installation: Installation, host: Host, cache: Path) -> Survey:
        """Build it once, as its serial baseline would."""
        program, log = prepare(Contender(self, self.work.serial), host, cache), Log()
        try:
            with contextlib.closing(FunctionProcess(program, log, "survey")) as process:
                wait_and_suspend([process], self.work.timeout, "the build")
        except RefusalError as error:
            reason, tail = failures.describe(error, log.text(), self.work)
            return Survey(Profile(failure=f"{reason}\n{tail}"))
        found = process.report
        files = found.pop("files")
        versions = {
            name: installation.distributions.get(name.lower(), version)
            for name, version in found.pop("libraries").items()
        }
        startup_s = found.pop("ready_at") - process.launched
        profile = from_stored(
            Profile, found | {"startup_s": startup_s, "forks_without_imports": True}
        )
        return Survey(profile, files, versions)

    def round_seconds(self, order: Order, cores: float) -> float:
        """From the survey's one build and one step."""
        profile = self.work.interpreters[order.cell.python].profile
        if profile.shape is None:
            return JOB_OVERHEAD_S
        spared_s = profile.import_s if may_fork(self.work, order) else 0
        startup_s = (profile.startup_s - spared_s) * crowding(self.work, order.cell, cores)
        cost = start_cost(order.cell.settings)
        startup_s += cost.warm_s + (cost.cold_s - cost.warm_s) / order.rounds
        step_s = max(profile.step_s, 1e-9)
        warm_up_s = 2 * min(step_s, NO_LEAD_IN_FROM_S)
        turns_s = self._turns_seconds(order, step_s, cores)
        sampling_s = WATCH_S if order.is_sampled else 0
        return JOB_OVERHEAD_S + startup_s + warm_up_s + turns_s + sampling_s

    @property
    def guessed_run_s(self) -> None:
        return None

    def start_run(self, program: Program, pace: Pace, timeout: float, log: Log) -> SteppedRun:
        return SteppedRun([FunctionProcess(program, log)], pace, timeout)

    def inspect(self, program: Program, pace: Pace, timeout: float, log: Log) -> SideRecord:
        from corewise.profile.function_inspection import inspect_function  # few jobs need it

        return inspect_function(program, pace, timeout, log)

    def rehearse(
        self,
        programs: Sequence[Program],
        logs: Sequence[Log],
        order: Order,
        number: int,
        has_quota: bool,
    ) -> list[SideRecord]:
        raise SkipError("a function that returns a step has no last line")

    def patched(self, cell: Cell, machine: Machine, is_delivered: bool) -> None:
        return None

    def deliver(self, fix: Fix) -> Delivery:
        blocks = paste.outside_python(self.work, fix) | paste.inside_python(self.work, fix)
        text = script(self.work, self.use, fix)
        return Delivery(paste.as_text(blocks), text, paste.needs_script(fix))

    def _source(self) -> str:
        return self.use.rpartition(":")[0]

    def _file(self) -> Path | None:
        """None for a module, which only the workload's own interpreter can find."""
        source = self._source()
        if self.use in BUILT_INS.values():
            return WORKER / "workloads" / f"{source.removeprefix(BUILT_IN_PACKAGE)}.py"
        if source.endswith(".py"):
            return Path(self.work.folder, os.path.expanduser(source))
        return None

    def _turns_seconds(self, order: Order, step_s: float, cores: float) -> float:
        if order.is_inspection:
            return INSPECTION_SHARE * max(self.work.seconds, step_s)
        if order.cycle_steps:
            return 2 * order.cycle_steps * step_s
        pace = Pace.of(self.work, order)
        workers = layout_of(order.cell, self.work.today).workers
        turn_s = max(pace.turn_s, step_s * max(1, workers / cores))
        if self.work.steps and not pace.is_unbroken:
            turn_s = step_s * self.work.steps
        pairs = math.ceil(pace.seconds / turn_s)
        if pairs % 2 == 1 and 2 * turn_s < LONG_PAIR_S:
            pairs += 1
        lead_in_s = pace.lead_in(step_s) * step_s
        return 2 * pairs * (turn_s + lead_in_s)
