"""Runs a command once, to find its steps."""

import os
import time
from dataclasses import replace

from corewise.measure import step_facts, step_finder
from corewise.measure.cgroups import read_text
from corewise.measure.command_copy import Copy
from corewise.measure.command_run import CommandRun
from corewise.measure.launch import Launch
from corewise.measure.log import Log
from corewise.measure.sources import StepSource
from corewise.records.errors import CellError
from corewise.records.steps import KINDS
from corewise.records.work import Profile

# A window of `seconds` needs room for its warm-up.
WINDOW_MARGIN = 1.3
FREE_PORTS = "/proc/sys/net/ipv4/ip_local_port_range"
USUAL_FREE_PORTS = "32768 60999"


class _SurveyRun(CommandRun):
    holds_port = False

    def _look_last(self) -> None:
        super()._look_last()
        self.holds_port = any(map(_holds_fixed_port, self.pids()))


def survey(launch: Launch, log: Log) -> Profile:
    """Raises `CellError` if it crashes, or neither ends nor shows steps."""
    work = launch.work

    def find(copy: Copy) -> StepSource | None:
        if copy.ending:
            return step_finder.at_the_end(copy.events, copy.ending.ended)
        return step_finder.so_far(copy.events, time.monotonic(), WINDOW_MARGIN * work.seconds)

    began = time.monotonic()
    run = _SurveyRun(launch, work.timeout, log, find, bool, kinds=KINDS, is_survey=True)
    copy, source = run.copies[0], run.sources[0]
    profile = Profile("command", survey_s=time.monotonic() - began)
    if source is None:
        if work.progress:
            raise CellError(
                f"it ended with fewer than {step_finder.LEAST_SIGHTS} lines that match "
                f"{work.progress!r}; mend `progress`, or leave it out"
            )
        return replace(profile, step_s=run.stopped - run.launched)
    steps, step_s = step_facts.described(source, copy.events, None if copy.ending else run.stopped)
    steps = replace(steps, holds_port=run.holds_port)
    profile = replace(
        profile, steps=steps, step_s=max(step_s, 1e-9), startup_s=source.times[0] - copy.launched
    )
    if not steps.can_park:
        return profile
    facts = copy.events.last_facts(source.pid)
    imports = facts["imports"] if _can_be_forked(launch, copy, source) else {}
    largest_mb = copy.ending.largest_rss_mb if copy.ending else 0.0
    return replace(
        profile,
        memory_mb=max(run.memory_mb, largest_mb),
        imports=list(imports),
        import_s=min(profile.startup_s, sum(imports.values())),
    )


def _can_be_forked(launch: Launch, copy: Copy, source: StepSource) -> bool:
    """Whether the command is one script, which takes its steps itself, in the known interpreter."""
    ran, known = copy.events.last_facts(source.pid)["python"], launch.executable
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
