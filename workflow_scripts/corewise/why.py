"""`corewise why PID`: the verdict on a running job, from its counters alone.

It only reads /proc. It sends no signal and attaches to nothing.
"""

import os
import time
from dataclasses import replace

from corewise.analyse.diagnosis import Cause, diagnose
from corewise.analyse.facts import Facts, from_counters
from corewise.measure.cgroups import read_text
from corewise.measure.counters import Watcher
from corewise.measure.keeper import descendants
from corewise.measure.machine import read_host
from corewise.plan.source import ConfigError
from corewise.plan.variables import recorded
from corewise.report.terminal import Screen

SAMPLE_EVERY_S = 0.02


def _is_alive(pid: int) -> bool:
    state = read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[:1]
    return state not in ([], ["Z"], ["X"])


def observe(pid: int, seconds: float) -> Facts:
    if not _is_alive(pid):
        raise ConfigError(f"there is no running process {pid}; `pgrep -af python` lists them")
    # Our own mask stands for what the job could have had; its threads' masks are read below.
    allowed = os.sched_getaffinity(0) | os.sched_getaffinity(pid)
    machine = read_host(pid, allowed=allowed).machine
    pairs = (entry.partition("=") for entry in read_text(f"/proc/{pid}/environ").split("\0"))
    variables = recorded({name: value for name, _, value in pairs})
    watcher = Watcher(
        lambda: [p for p in (pid, *descendants(pid)) if p != os.getpid()], [], allowed
    )
    watcher.read_maps()
    watcher.open()
    deadline = time.monotonic() + seconds
    while (began := time.monotonic()) < deadline:
        watcher.sample()
        time.sleep(max(SAMPLE_EVERY_S, 20 * (time.monotonic() - began)))
    watcher.close()
    if not _is_alive(pid):
        raise ConfigError(f"process {pid} ended while it was watched; try fewer --seconds")
    return replace(from_counters(machine, [watcher.counters()]), variables=variables)


def verdict(pid: int, facts: Facts, causes: list[Cause]) -> str:
    screen = Screen()
    screen.line(
        f"Process {pid} and its children keep {facts.busy:.2f} of {facts.machine.usable:g} usable "
        f"cores busy ({facts.busy / facts.machine.online_cpus:.0%} of the machine).",
        indent=0,
    )
    for at, cause in enumerate(causes):
        screen.cause(cause, "Also" if at else "Most likely")
        screen.line(f"Try: {cause.remedy}", "cyan", 4)
    screen.line(
        "This is from counters alone. To test it and find the fastest setting, run "
        "`corewise tune --stop-after 20 -- python your_script.py`.",
        indent=0,
    )
    return screen.text()


def why(pid: int, seconds: float) -> str:
    facts = observe(pid, seconds)
    return verdict(pid, facts, diagnose(facts))
