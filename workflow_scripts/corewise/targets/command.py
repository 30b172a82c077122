"""A shell command, which we start unmodified, and watch through the hook and from outside."""

import functools
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from corewise.advise import paste
from corewise.changes import start_cost
from corewise.changes.base import Start
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for
from corewise.config.command_line import CommandLine, with_flags
from corewise.measure import fingerprint
from corewise.measure.command import CommandProcess
from corewise.measure.forking import may_fork
from corewise.measure.loaded import LoadedCode
from corewise.measure.pace import WATCH_S, Pace
from corewise.measure.program import Program, prepare
from corewise.measure.run import Run
from corewise.measure.stepped_run import SteppedRun
from corewise.measure.target import Contender
from corewise.measure.whole_run import WholeRun
from corewise.measure.window import usual_seconds
from corewise.processes import failures
from corewise.processes.log import Log
from corewise.records import notebooks
from corewise.records.cells import Cell
from corewise.records.edits import Patch, PatchedCopy
from corewise.records.errors import RefusalError, SkipError
from corewise.records.fix import Delivery, Fix, InForce
from corewise.records.machine import Host, Machine
from corewise.records.modes import ModeChoice
from corewise.records.orders import Order
from corewise.records.rounds import SideRecord
from corewise.records.work import Installation, Profile, Survey, Work
from corewise.rehearse.run import rehearse
from corewise.tune.costs import JOB_OVERHEAD_S

# The plan cannot know how long a command takes without running it.
GUESSED_RUN_S = 3.0
# Measured on 2 cores: to make a private view and end a process with torch, or to stop one gently.
STOP_S = 0.6
# With a start-up of a few seconds. After a survey, which has inspected it, there is none.
INSPECTION_S = 9.0
# Three short epochs, each with a validation.
REHEARSED_S = 6.0
NO_SOURCE = "it has no source to patch: it is not Python, or runs with -I, -E or -S"


@dataclass
class CommandTarget:
    work: Work
    command: str
    is_command = True
    workers_share_work = False

    @property
    def label(self) -> str:
        return self.command

    @property
    def against(self) -> "CommandTarget | None":
        other = self.work.against
        return CommandTarget(other, str(other.command)) if other else None

    @property
    def stays_alive(self) -> bool:
        steps = self.work.profile.steps
        return steps is not None and steps.can_park

    @property
    def runs_apart(self) -> bool:
        steps = self.work.profile.steps
        return self.stays_alive and (not self.work.private or bool(steps and steps.holds_port))

    @property
    def survey_runs_code(self) -> bool:
        work = self.work
        needs_steps = work.finds_steps and (work.is_compared or not work.only_inspects)
        return (needs_steps and not work.proves) or work.edits_code

    @property
    def unit(self) -> str:
        if steps := self.work.profile.steps:
            return steps.unit
        return "steps" if self.work.stop_after or self.work.progress else "runs"

    @property
    def modes(self) -> ModeChoice:
        fitting = ("default", "serial", "intra_op", "dataloader", "multiprocessing")
        return ModeChoice("a command", fitting, usual=("intra_op",))

    def may_import(self, *libraries: str) -> bool:
        return True

    def usual_python(self) -> str:
        named = CommandLine.of(self.command).python or "python"
        if "/" in named:
            named = os.path.join(self.work.folder, named)
        return shutil.which(named) or sys.executable

    def check(self) -> None:
        """Of any command but a notebook's, only the shell can tell."""
        if name := CommandLine.of(self.command).notebook:
            notebooks.check(name, self.work.folder)

    def named_files(self) -> list[str]:
        return fingerprint.command_files(self.work.folder, self.command)

    def changes(self, cache: Path) -> list[str]:
        return LoadedCode.of(self.work, cache).changes()

    def survey(self, installation: Installation, host: Host, cache: Path) -> Survey:
        """As it runs today. It may import any of the interpreter's packages."""
        found, log = Survey(Profile("command")), Log()
        if self.survey_runs_code:
            from corewise.profile import command_survey  # timing jobs need not pay for it

            try:
                program = prepare(Contender(self, self.work.default), host, cache)
                found = command_survey.survey(program, log)
            except RefusalError as error:
                failure = "\n".join(failures.describe(error, log.text(), self.work))
                found = Survey(Profile(failure=failure)) if self.work.finds_steps else found
            if not self.work.finds_steps:
                found = Survey(Profile("command", sites=found.profile.sites))
        return replace(found, libraries=installation.distributions)

    def round_seconds(self, order: Order, cores: float) -> float:
        work, profile = self.work, self.work.profile
        if order.is_inspection:
            return JOB_OVERHEAD_S + (0 if profile.survey_s else INSPECTION_S)
        if order.is_rehearsal:
            return (
                JOB_OVERHEAD_S
                + profile.startup_s
                + STOP_S
                + (1 if order.is_map else 2) * REHEARSED_S
            )
        if profile.steps is None:
            return JOB_OVERHEAD_S + 2 * (work.stop_after or profile.step_s or GUESSED_RUN_S)
        sides = 1 if order.is_solo else 2
        # Most settings that reach a script need a fork server of their own.
        is_spared = may_fork(work, order) and order.stage != "tune"
        start_s = profile.startup_s - (profile.import_s if is_spared else 0)
        starts = 1 if self.stays_alive and not self.runs_apart else sides
        window = Pace.of(work, order).window
        stepping_s = sides * usual_seconds(window, profile) if window else 0
        more_s = start_cost(order.cell.settings).warm_s + (WATCH_S if order.is_sampled else 0)
        return JOB_OVERHEAD_S + starts * (start_s + STOP_S) + stepping_s + more_s

    @property
    def guessed_run_s(self) -> float | None:
        return None if self.work.stop_after or self.work.profile.step_s else GUESSED_RUN_S

    def start_run(self, program: Program, pace: Pace, timeout: float, log: Log) -> Run:
        steps, window = self.work.profile.steps, pace.window
        if not (steps and steps.can_park and window):
            return WholeRun(program, pace, timeout, log)
        ranks = range(program.layout.workers)
        copies = (CommandProcess.held(program, rank, log, steps, window.first) for rank in ranks)
        return SteppedRun(copies, pace, timeout)

    def inspect(self, program: Program, pace: Pace, timeout: float, log: Log) -> SideRecord:
        from corewise.profile.command_inspection import inspect_command  # few jobs need it

        return inspect_command(program, timeout, log)

    def rehearse(
        self,
        programs: Sequence[Program],
        logs: Sequence[Log],
        order: Order,
        number: int,
        has_quota: bool,
    ) -> list[SideRecord]:
        return rehearse(programs, logs, order, number, has_quota)

    def patched(self, cell: Cell, machine: Machine, is_delivered: bool) -> PatchedCopy:
        work, sites = self.work, self.work.profile.sites
        layout = layout_of(cell, work.today)
        changes = changes_for(layout)
        if changes.touches_code and not (sites and sites.main):
            raise SkipError(NO_SOURCE)
        needs_lines = sites and (sites.sets_threads or notebooks.is_notebook(sites.main))
        if sites is None or not (changes.touches_code or (is_delivered and needs_lines)):
            return PatchedCopy(Patch())
        from corewise.advise import patch  # libcst takes a third of a second to import

        redact = functools.partial(failures.without_secrets, work=work)
        return patch.patched(Start.of(layout, machine, work), changes, redact, is_delivered)

    def deliver(self, fix: Fix) -> Delivery:
        flags = fix.patch.flags if fix.patch else []
        command = with_flags(self.command, flags)
        line = CommandLine.of(command)
        if line.variables.keys() & fix.variables.keys():  # they would overrule the fix
            command = line.without(fix.variables)
        if fix.masks:
            cpus = ",".join(map(str, fix.masks[0]))
            command = f"taskset -c {cpus} sh -c {shlex.quote(command)}"
        has_patch = bool(fix.patch and fix.patch.diff)
        then = [command] if fix.variables or fix.masks or flags or not has_patch else []
        if line.notebook:  # its fix is in the patch, but for what a process must start with
            then = ["jupyter lab"] if fix.variables else []
        blocks = paste.outside_python(self.work, fix, then) | paste.inside_script(fix)
        mask = fix.masks[0] if fix.masks else None
        threads = fix.layout.native_threads if "torch" in fix.overrides else None
        in_force = InForce(self.command, fix.variables, mask, fix.code, flags, threads)
        return Delivery(paste.as_text(blocks), in_force=in_force)
