"""Runs a command once, to find its steps. That run is its inspection too."""

import os
import time
from dataclasses import replace

from corewise.measure.command import CommandProcess
from corewise.measure.program import Program
from corewise.processes.log import Log
from corewise.profile.inspected_run import InspectedRun
from corewise.profile.notes import Notes
from corewise.records.errors import CellError
from corewise.records.work import Profile, Survey
from corewise.steps import step_finder
from corewise.steps.events import Events
from corewise.steps.sources import OUTSIDE, StepSource
from corewise.system.cgroups import read_text

# A window of `seconds` needs room for its warm-up.
WINDOW_MARGIN = 1.3
FREE_PORTS = "/proc/sys/net/ipv4/ip_local_port_range"
USUAL_FREE_PORTS = "32768 60999"


class _SurveyRun(InspectedRun):
    holds_port = False

    def _look_last(self) -> None:
        super()._look_last()
        self.holds_port = any(map(_holds_fixed_port, self.pids()))


class _LongLook:
    """It stays until the steps are known well enough to plan windows by."""

    is_brief = False

    def __init__(self, least_s: float) -> None:
        self.least_s = least_s
        self.found: StepSource | None = None

    def is_done(self, events: Events, notes: Notes, sampled_s: float) -> bool:
        self.found = step_finder.so_far(events, time.monotonic(), self.least_s)
        return self.found is not None

    def steps(self, events: Events, ended: float | None) -> StepSource | None:
        return self.found if ended is None else step_finder.at_the_end(events, ended)


def survey(program: Program, log: Log) -> Survey:
    """Raises `CellError` if it crashes, or neither ends nor shows steps."""
    began, work = time.monotonic(), program.work
    program = replace(
        program, is_seeded=work.is_compared
    )  # so that two sides draw the same batches
    run = _SurveyRun(program, log, _LongLook(WINDOW_MARGIN * work.seconds), work.timeout)
    sites = run.sites
    models = sites.models if sites else []
    profile = replace(
        _profile(run),
        survey_s=time.monotonic() - began,
        sites=sites,
        has_model=bool(models),
        has_images=any(model.has_images for model in models),
    )
    return Survey(profile, inspected=run.record if work.inspects else None)


def _profile(run: _SurveyRun) -> Profile:
    program, copy, source = run.program, run.copies[0], run.source
    if source is None or run.steps is None:
        if progress := program.work.progress:
            raise CellError(
                f"it ended with fewer than {step_finder.LEAST_SIGHTS} lines that match "
                f"{progress!r}; mend `progress`, or leave it out"
            )
        ended = copy.ending.ended if copy.ending else run.stopped
        return Profile("command", step_s=ended - run.launched)
    pid = None if source.pid == OUTSIDE else source.pid
    shapes = copy.events.told("input_shape", pid) if program.work.is_compared else []
    total = source.about.get("total") or 0
    profile = Profile(
        "command",
        steps=replace(run.steps, holds_port=run.holds_port, shapes=shapes, total=total),
        step_s=max(run.step_s, 1e-9),
        startup_s=source.times[0] - copy.launched,
    )
    if not run.steps.can_park:
        return profile
    facts = copy.events.last_facts(source.pid)
    imports = facts["imports"] if _can_be_forked(program, copy, source) else {}
    largest_mb = copy.ending.largest_rss_mb if copy.ending else 0.0
    return replace(
        profile,
        memory_mb=max(run.memory_mb, largest_mb),
        imports=list(imports),
        import_s=min(profile.startup_s, sum(imports.values())),
    )


def _can_be_forked(program: Program, copy: CommandProcess, source: StepSource) -> bool:
    """Whether the command is one script, which takes its steps itself, in the known interpreter."""
    ran, known = copy.events.last_facts(source.pid)["python"], program.executable
    is_same = all(form(ran) == form(known) for form in (os.path.dirname, os.path.realpath))
    is_first = source.pid == next(iter(copy.events.facts))
    return is_same and is_first and copy.line.python_words is not None


def _holds_fixed_port(pid: int) -> bool:
    """One that the kernel chose lies in its own range, and a second copy gets another."""
    import psutil  # timing jobs need not pay for it

    low, high = map(int, (read_text(FREE_PORTS) or USUAL_FREE_PORTS).split())
    try:
        sockets = psutil.Process(pid).net_connections("tcp")
    except (psutil.Error, OSError):
        return False
    return any(one.status == "LISTEN" and not low <= one.laddr.port <= high for one in sockets)
