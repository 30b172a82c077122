"""Reads the kernel's counters for a process tree, from outside it and without root.

A counter that cannot be read is None. Sandboxes such as gVisor keep few of them, and some show
zeros in their place; a count that has stood at zero since the process began is taken as such.
"""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from corewise.records.counters import Counters, ThreadUse, total
from corewise.sandbox.mounts import read_mounts
from corewise.sandbox.processes import threads_of
from corewise.system import maps
from corewise.system.cgroups import Cgroups, read_text
from corewise.system.threads import TICK_S, Reading, is_python, read_thread, read_usage

# A thread that ran or wanted to for less of the window than this is a bystander.
WORKING_SHARE = 0.02
MAX_THREADS_KEPT = 256
# An idle pool that yields its core over and over, as the tokenizers' does, stands in the queue with
# nothing to do: 25 times as long as it runs, and it runs 1% as long as the busiest thread.
YIELDS_FROM = 10
YIELDER_SHARE = 0.05
# Columns of a CPU's line in /proc/stat.
IDLE, IO_WAIT, STEAL = 3, 4, 7


def queued_for_work_s(uses: list[ThreadUse]) -> float | None:
    busiest_s = max((use.running_s for use in uses), default=0.0)

    def only_yields(use: ThreadUse) -> bool:
        does_little = 0 < use.running_s < YIELDER_SHARE * busiest_s
        return does_little and (use.queued_s or 0) > YIELDS_FROM * use.running_s

    # One that has never been on a CPU has no schedstat to show yet.
    shown = [use for use in uses if use.running_s or use.queued_s]
    return total(use.queued_s for use in shown if not only_yields(use))


def cpu_clock_s(pid: int) -> float | None:
    """In nanoseconds where /proc has ticks, and with the threads that have ended."""
    try:
        return time.clock_gettime((~pid << 3) | 2)  # what clock_getcpuclockid(3) computes
    except OSError:
        return None


def totals(pids: list[int], keepers: list[int]) -> tuple[float, float, int | None]:
    """CPU seconds, system seconds and page faults so far, with those of reaped children."""
    cpu_s, system_s, faults, counts_faults = 0.0, 0.0, 0, False
    for pid in [*keepers, *pids]:
        usage = read_usage(f"/proc/{pid}")
        if usage is None:
            continue
        own, children = usage
        counts_faults = counts_faults or own.faults > 0
        cpu_s += children.cpu_s
        system_s += children.system_s
        faults += children.faults
        if pid not in keepers:
            cpu_s += cpu_clock_s(pid) or own.cpu_s
            system_s += own.system_s
            faults += own.faults
    return cpu_s, system_s, faults if counts_faults else None


def idle_and_steal_s(cpus: set[int], stat: str) -> tuple[float, float] | tuple[None, None]:
    """Idle time is exact on a tickless kernel, where busy time is only sampled."""
    rows = (line.split() for line in stat.splitlines() if re.match(r"cpu\d", line))
    ticks = {int(name[3:]): list(map(int, numbers)) for name, *numbers in rows}
    if not all(any(ticks.get(cpu, ())) for cpu in cpus):
        return None, None
    idle = sum(ticks[cpu][IDLE] + ticks[cpu][IO_WAIT] for cpu in cpus)
    steal = sum(ticks[cpu][STEAL] for cpu in cpus)
    return idle * TICK_S, steal * TICK_S


def working_cpus(masks: list[tuple[float, frozenset[int]]]) -> int:
    """The CPUs open to the threads that did nine tenths of the running: not a launcher's."""
    cpus: set[int] = set()
    left_s = 0.9 * sum(running_s for running_s, _ in masks)
    least_s = 0.25 * max((running_s for running_s, _ in masks), default=0)
    for running_s, mask in sorted(masks, key=itemgetter(0), reverse=True):
        if left_s > 0 or running_s > least_s:  # equal workers all count, however many
            cpus |= mask
        left_s -= running_s
    return len(cpus)


@dataclass(frozen=True)
class _Sums:
    """Counters that only grow: at a moment, or their growth over some windows."""

    wall_s: float = 0.0
    own_s: float = 0.0
    cpu_s: float = 0.0
    system_s: float = 0.0
    faults: float | None = 0.0
    idle_s: float | None = 0.0
    steal_s: float | None = 0.0
    throttled_s: float | None = 0.0

    def plus(self, before: "_Sums", after: "_Sums") -> "_Sums":
        grown: dict[str, Any] = {}
        for name, so_far in vars(self).items():
            start, end = getattr(before, name), getattr(after, name)
            grown[name] = None if None in (so_far, start, end) else so_far + end - start
        return _Sums(**grown)


class Watcher:
    """Adds up a tree's counters over one or more windows, between which it must not run."""

    def __init__(
        self, pids: Callable[[], list[int]], keepers: list[int], cpus: set[int] | None = None
    ) -> None:
        self.pids, self.keepers = pids, keepers
        self.cpus = cpus or os.sched_getaffinity(0)
        self.cgroups = Cgroups(next(iter(pids()), None))
        # lxcfs lays its own over the kernel's, with the CPUs renumbered and the times made up.
        self.has_true_stat = "/proc/stat" not in read_mounts()
        self.last: dict[int, Reading] = {}
        self.read_threads()
        self.first = dict(self.last)
        self.sums = _Sums()
        self.libraries: set[str] = set()
        self.gil_places: dict[int, list[range]] = {}
        self.shows_calls: set[int] = set()
        self.samples = self.runnable = self.gil_waits = 0

    def open(self) -> None:
        self.opened = self._now()

    def close(self) -> float:
        """End a window, and return how many cores were busy in it."""
        now = self._now()
        self.sums = self.sums.plus(self.opened, now)
        return max(0.0, (now.cpu_s - self.opened.cpu_s) / (now.wall_s - self.opened.wall_s))

    def sample(self) -> None:
        """Look at every thread as it runs. This costs CPU: keep it rare, or out of timed turns."""
        self.samples += 1
        is_power_of_two = self.samples.bit_count() == 1
        if is_power_of_two:  # libraries load early, and maps are long
            self.read_maps()
        for thread, reading in self.read_threads().items():
            pid = reading.pid
            self.runnable += reading.is_runnable
            if reading.is_runnable and pid in self.shows_calls:
                continue
            # Empty if we may not look: Yama allows only a process's ancestors, by default.
            if call := read_text(f"/proc/{pid}/task/{thread}/syscall").split():
                self.shows_calls.add(pid)
            if len(call) > 3:
                self.gil_waits += any(int(call[1], 16) in at for at in self.gil_places.get(pid, ()))

    def read_maps(self) -> None:
        for pid in self.pids():
            if text := read_text(f"/proc/{pid}/maps"):
                self.libraries |= maps.libraries(text)
                self.gil_places[pid] = maps.interpreter_data(text)
            elif is_python(pid):
                self.libraries.add("python")

    def read_threads(self) -> dict[int, Reading]:
        readings = {
            thread: reading
            for pid in self.pids()
            for thread in threads_of(pid)
            if (reading := read_thread(pid, thread))
        }
        self.last |= readings
        return readings

    def counters(self) -> Counters:
        self.read_threads()
        sums, readings = self.sums, self.last.values()
        uses = self._uses()
        least_s = WORKING_SHARE * sums.wall_s
        working = {
            t: use for t, use in uses.items() if use.running_s + (use.queued_s or 0) > least_s
        }
        involuntary = sum(
            last.involuntary - self._before(thread).involuntary
            for thread, last in self.last.items()
        )
        keeps_queue = not readings or any(reading.queued_s is not None for reading in readings)
        foreign_s = None
        if sums.idle_s is not None and sums.steal_s is not None:
            accounted_s = sums.idle_s + sums.steal_s + sums.cpu_s + sums.own_s
            foreign_s = max(0.0, len(self.cpus) * sums.wall_s - accounted_s)
        switches = total(use.switches for use in uses.values())
        return Counters(
            window_s=sums.wall_s,
            cpu_s=max(0.0, sums.cpu_s),
            system_s=max(0.0, sums.system_s),
            queued_s=queued_for_work_s(list(uses.values())) if keeps_queue else None,
            faults=None if sums.faults is None else max(0, int(sums.faults)),
            voluntary_switches=None if switches is None else int(switches),
            involuntary_switches=None if switches is None else involuntary,
            throttled_s=None if sums.throttled_s is None else min(sums.wall_s, sums.throttled_s),
            steal_s=sums.steal_s,
            foreign_s=foreign_s,
            cpus=working_cpus([(use.running_s, self.last[t].cpus) for t, use in uses.items()]),
            quota=self.cgroups.quota(),
            threads=sorted(working.values(), key=lambda use: -use.running_s)[:MAX_THREADS_KEPT],
            libraries=sorted(self.libraries),
            gil_waiters=self.gil_waits / self.samples if self._sees_gil(list(working)) else None,
            runnable=self.runnable / self.samples if self.samples else None,
        )

    def _before(self, thread: int) -> Reading:
        return self.first.get(thread, Reading(0))

    def _uses(self) -> dict[int, ThreadUse]:
        pids = dict.fromkeys(reading.pid for reading in self.last.values())
        places = {pid: at for at, pid in enumerate(pids)}
        counts_switches = any(last.voluntary or last.involuntary for last in self.last.values())
        uses = {}
        for thread, last in self.last.items():
            first = self._before(thread)
            running_s = last.running_s - first.running_s
            queued_s = blocked_s = None
            if last.queued_s is not None:
                queued_s = last.queued_s - (first.queued_s or 0)
                blocked_s = max(0.0, self.sums.wall_s - running_s - queued_s)
            uses[thread] = ThreadUse(
                places[last.pid],
                running_s,
                queued_s,
                blocked_s,
                last.voluntary - first.voluntary if counts_switches else None,
                is_loader=last.is_loader,
                is_main=thread == last.pid,
            )
        return uses

    def _sees_gil(self, working: list[int]) -> bool:
        """In every process whose threads could be waiting for one another."""
        pids = [self.last[thread].pid for thread in working]
        threaded = {pid for pid in pids if pids.count(pid) > 1}
        visible = {pid for pid in self.shows_calls if self.gil_places.get(pid)}
        return bool(self.shows_calls) and threaded <= visible

    def _now(self) -> _Sums:
        cpu_s, system_s, faults = totals(self.pids(), self.keepers)
        stat = read_text("/proc/stat") if self.has_true_stat else ""
        idle_s, steal_s = idle_and_steal_s(self.cpus, stat)
        return _Sums(
            wall_s=time.monotonic(),
            own_s=time.process_time() + sum(cpu_clock_s(pid) or 0 for pid in self.keepers),
            cpu_s=cpu_s,
            system_s=system_s,
            faults=faults,
            idle_s=idle_s,
            steal_s=steal_s,
            throttled_s=self.cgroups.throttled_s(),
        )
