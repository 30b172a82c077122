"""Watches a job that is already running. It only reads: no signal, and no pause."""

import functools
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from corewise.config.variables import recorded
from corewise.profile.inspection import of_stacks
from corewise.profile.mentions import mentions
from corewise.profile.sampler import Sampler
from corewise.records.counters import Counters
from corewise.records.errors import UnwatchableError
from corewise.records.inspection import Inspection
from corewise.records.machine import Machine
from corewise.sandbox import processes
from corewise.system.cgroups import read_text
from corewise.system.counters import Watcher
from corewise.system.machine import read_host
from corewise.system.source_code import SourceCode
from corewise.system.threads import is_python

SAMPLE_EVERY_S = 0.02
TICK_EVERY_S = 0.008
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
    inspection: Inspection = field(default_factory=Inspection)


def observe(pid: int, seconds: float) -> Observation:
    pid = _process_of(pid)
    # Our own mask stands for what the job could have had; its threads' masks are read below.
    allowed = os.sched_getaffinity(0) | os.sched_getaffinity(pid)
    machine = read_host(pid, allowed=allowed).machine
    environ = f"/proc/{pid}/environ"
    pairs = (entry.partition("=") for entry in read_text(environ).split("\0"))
    variables = recorded({name: value for name, _, value in pairs})
    counters = _watch(pid, seconds / 2, allowed)
    is_another_users = not os.access(environ, os.R_OK)
    return Observation(
        pid, machine, counters, variables, is_another_users, _sample(pid, seconds / 2)
    )


def _process_of(pid: int) -> int:
    """`top -H` and htop list threads, whose ids work under /proc but stand for one thread only."""
    group = re.search(r"(?m)^Tgid:\s*(\d+)", read_text(f"/proc/{pid}/status"))
    if group is None or not processes.is_alive(pid):
        raise UnwatchableError(f"there is no running process {pid}; `pgrep -af python` lists them")
    return int(group[1])


def _tree(pid: int) -> list[int]:
    """Without ourselves, who may be a child of the shell that is asked about."""
    ours = {os.getpid(), *processes.descendants(os.getpid())} if pid in _ancestors() else set()
    return [one for one in (pid, *processes.descendants(pid)) if one not in ours]


def _ancestors() -> Iterator[int]:
    pid = os.getpid()
    while pid := processes.parent(pid):
        yield pid


def _sample(pid: int, seconds: float) -> Inspection:
    """After the counters, which py-spy's own work would disturb."""
    began = time.monotonic()
    with Sampler(functools.partial(_tree, pid)) as sampler:
        sampler.main = next(filter(is_python, _tree(pid)), None)
        while sampler.main and time.monotonic() < began + seconds and not sampler.refusal:
            sampler.tick()
            time.sleep(TICK_EVERY_S)
    folder = processes.link(sampler.main, "cwd") or os.sep
    source = SourceCode(folder, root=f"/proc/{sampler.main}/root")
    found = of_stacks(sampler, source, began, time.monotonic())
    files = {os.path.join(folder, frame.file) for frame in found.frames if frame.is_own}
    return replace(found, mentions=mentions(source, sorted(files)))


def _watch(pid: int, seconds: float, allowed: set[int]) -> Counters:
    tree = functools.partial(_tree, pid)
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
