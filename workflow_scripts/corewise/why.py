"""`corewise why PID`: the verdict on a running job, from its counters alone.

It only reads /proc. It sends no signal and attaches to nothing.
"""

import os
import re
import time
from dataclasses import replace

from corewise.analyse.cautions import unread_counters
from corewise.analyse.diagnosis import GPU, Cause, diagnose
from corewise.analyse.facts import Facts, from_counters
from corewise.measure import processes
from corewise.measure.cgroups import read_text
from corewise.measure.counters import Watcher
from corewise.measure.machine import read_host
from corewise.plan.source import ConfigError
from corewise.plan.variables import recorded
from corewise.report.terminal import Screen

OTHER_USER = (
    "It is another user's process, so its variables, libraries and locks are hidden; "
    "ask as that user to rule out a thread limit."
)
SAMPLE_EVERY_S = 0.02
# Stopped for more of the time than this, a job would pass for one that waits.
STOPPED_SHARE = 0.2


def process_of(pid: int) -> int:
    """`top -H` and htop list threads, whose ids work under /proc but stand for one thread only."""
    group = re.search(r"(?m)^Tgid:\s*(\d+)", read_text(f"/proc/{pid}/status"))
    if group is None or not processes.is_alive(pid):
        raise ConfigError(f"there is no running process {pid}; `pgrep -af python` lists them")
    return int(group[1])


def observe(pid: int, seconds: float) -> Facts:
    # Our own mask stands for what the job could have had; its threads' masks are read below.
    allowed = os.sched_getaffinity(0) | os.sched_getaffinity(pid)
    machine = read_host(pid, allowed=allowed).machine
    pairs = (entry.partition("=") for entry in read_text(f"/proc/{pid}/environ").split("\0"))
    variables = recorded({name: value for name, _, value in pairs})

    def tree() -> list[int]:
        return [one for one in (pid, *processes.descendants(pid)) if one != os.getpid()]

    watcher, stopped = Watcher(tree, [], allowed), list[int]()
    watcher.read_maps()
    watcher.open()
    deadline = time.monotonic() + seconds
    while (began := time.monotonic()) < deadline:
        watcher.sample()
        stopped += list(filter(processes.is_stopped, tree()))[:1]
        time.sleep(max(SAMPLE_EVERY_S, 20 * (time.monotonic() - began)))
    watcher.close()
    if not processes.is_alive(pid):
        raise ConfigError(f"process {pid} ended while it was watched; try fewer --seconds")
    if len(stopped) > STOPPED_SHARE * watcher.samples:
        raise ConfigError(
            f"process {stopped[-1]} is stopped, by Ctrl-Z, a signal or a debugger, and so does no "
            f"work; let it go on, with `fg` or `kill -CONT {stopped[-1]}`, and ask again"
        )
    return replace(from_counters(machine, [watcher.counters()]), variables=variables)


def verdict(pid: int, facts: Facts, causes: list[Cause]) -> str:
    if facts.uses_gpu:
        return f"Process {pid}: {GPU}\n"
    screen = Screen()
    screen.line(
        f"Process {pid} and its children keep {facts.busy:.2f} of {facts.machine.usable:g} usable "
        f"cores busy ({facts.busy / facts.machine.online_cpus:.0%} of the machine).",
        indent=0,
    )
    for at, cause in enumerate(causes):
        screen.cause(cause, "Also" if at else "Most likely")
        screen.line(f"Try: {cause.remedy}", "cyan", 4)
    if facts.unread:
        screen.line(f"Warning: {unread_counters(facts)}", "yellow")
    if not os.access(f"/proc/{pid}/environ", os.R_OK):
        screen.line(f"Warning: {OTHER_USER}", "yellow")
    screen.line(
        "This is from counters alone. To test it and find the fastest setting, run "
        "`corewise tune --stop-after 20 -- python your_script.py`.",
        indent=0,
    )
    return screen.text()


def why(pid: int, seconds: float) -> str:
    pid = process_of(pid)
    facts = observe(pid, seconds)
    return verdict(pid, facts, diagnose(facts))
