"""Watches a job that is already running. It only reads /proc: no signal, and no attaching."""

import os
import re
import time
from dataclasses import dataclass

from corewise.measure import processes
from corewise.measure.cgroups import read_text
from corewise.measure.counters import Watcher
from corewise.measure.machine import read_host
from corewise.plan.variables import recorded
from corewise.records.counters import Counters
from corewise.records.errors import UnwatchableError
from corewise.records.machine import Machine

SAMPLE_EVERY_S = 0.02
# With many threads a sample is slow; a rest this many times as long leaves them the CPU.
REST_FACTOR = 20
# Stopped for more of the time than this, a job would pass for one that waits.
STOPPED_SHARE = 0.2


@dataclass(frozen=True)
class Observation:
    pid: int
    machine: Machine
    counters: Counters
    variables: dict[str, str]
    is_another_users: bool


def observe(pid: int, seconds: float) -> Observation:
    pid = _process_of(pid)
    # Our own mask stands for what the job could have had; its threads' masks are read below.
    allowed = os.sched_getaffinity(0) | os.sched_getaffinity(pid)
    machine = read_host(pid, allowed=allowed).machine
    environ = f"/proc/{pid}/environ"
    pairs = (entry.partition("=") for entry in read_text(environ).split("\0"))
    variables = recorded({name: value for name, _, value in pairs})
    counters = _watch(pid, seconds, allowed)
    return Observation(pid, machine, counters, variables, not os.access(environ, os.R_OK))


def _process_of(pid: int) -> int:
    """`top -H` and htop list threads, whose ids work under /proc but stand for one thread only."""
    group = re.search(r"(?m)^Tgid:\s*(\d+)", read_text(f"/proc/{pid}/status"))
    if group is None or not processes.is_alive(pid):
        raise UnwatchableError(f"there is no running process {pid}; `pgrep -af python` lists them")
    return int(group[1])


def _watch(pid: int, seconds: float, allowed: set[int]) -> Counters:
    def tree() -> list[int]:
        return [one for one in (pid, *processes.descendants(pid)) if one != os.getpid()]

    watcher = Watcher(tree, [], allowed)
    watcher.read_maps()
    watcher.open()
    stopped = []
    deadline = time.monotonic() + seconds
    while (began := time.monotonic()) < deadline:
        watcher.sample()
        if one := next(filter(processes.is_stopped, tree()), None):
            stopped.append(one)
        time.sleep(max(SAMPLE_EVERY_S, REST_FACTOR * (time.monotonic() - began)))
    watcher.close()
    if not processes.is_alive(pid):
        raise UnwatchableError(f"process {pid} ended while it was watched; try fewer --seconds")
    if len(stopped) > STOPPED_SHARE * watcher.samples:
        raise UnwatchableError(
            f"process {stopped[-1]} is stopped, by Ctrl-Z, a signal or a debugger, and so does no "
            f"work; let it go on, with `fg` or `kill -CONT {stopped[-1]}`, and ask again"
        )
    return watcher.counters()
