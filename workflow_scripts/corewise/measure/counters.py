"""Reads the kernel's counters for a process tree, from outside it and without root."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from corewise.measure.cgroups import Cgroups, read_text
from corewise.measure.keeper import threads_of
from corewise.measure.records import Counters, ThreadUse

TICK_S = 1 / os.sysconf("SC_CLK_TCK")
# A thread that ran or wanted to for less of the window than this is a bystander.
WORKING_SHARE = 0.02
MAX_THREADS_KEPT = 256
LIBRARIES = re.compile(
    r"lib(?:scipy_)?(gomp|iomp|omp|openblas|mkl|tbb|torch_cpu|jemalloc|tcmalloc)|(python)\d"
)


def _stat(path: str) -> list[str]:
    """The fields from the state on: the name before them may hold anything."""
    return read_text(f"{path}/stat").rpartition(")")[2].split()


def cpu_clock_s(pid: int) -> float:
    """In nanoseconds where /proc has ticks, and with the threads that have ended."""
    try:
        return time.clock_gettime((~pid << 3) | 2)  # what clock_getcpuclockid(3) computes
    except OSError:
        return 0.0


def totals(pids: list[int], keepers: list[int]) -> tuple[float, float, int]:
    """CPU seconds, system seconds and page faults so far, with those of reaped children."""
    cpu_s, system_s, faults = 0.0, 0.0, 0
    for pid in [*keepers, *pids]:
        if fields := _stat(f"/proc/{pid}"):
            cpu_s += (int(fields[13]) + int(fields[14])) * TICK_S
            system_s += int(fields[14]) * TICK_S
            faults += int(fields[8]) + int(fields[10])
            if pid not in keepers:
                cpu_s += cpu_clock_s(pid)
                system_s += int(fields[12]) * TICK_S
                faults += int(fields[7]) + int(fields[9])
    return cpu_s, system_s, faults


def idle_and_steal_s(cpus: set[int], stat: str) -> tuple[float, float]:
    """Idle time is exact on a tickless kernel, where busy time is only sampled."""
    idle = steal = 0
    for name, *ticks in (line.split() for line in stat.splitlines() if re.match(r"cpu\d", line)):
        if int(name[3:]) in cpus:
            idle += int(ticks[3]) + int(ticks[4])
            steal += int(ticks[7])
    return idle * TICK_S, steal * TICK_S


def interpreter_data(maps: str) -> list[range]:
    """Where Python keeps its static data, and in it the GIL.

    A thread asleep on a futex in there waits for the GIL: the locks of Python code and of
    libraries live on the heap, on a stack or in other libraries.
    """
    ranges: list[range] = []
    for line in maps.splitlines():
        fields = line.split(None, 5)
        start, end = (int(address, 16) for address in fields[0].split("-"))
        name = fields[5].rpartition("/")[2] if len(fields) > 5 else ""
        is_python = re.match(r"(lib)?python[\d.]*[a-z]?(\.so[\d.]*)?$", name)
        follows = not name and len(ranges) > 0 and ranges[-1].stop == start and end - start < 2**21
        if fields[1].startswith("rw") and (is_python or follows):
            ranges.append(range(start, end))
    return ranges


def working_cpus(masks: list[tuple[float, frozenset[int]]]) -> int:
    """The CPUs open to the threads that did nine tenths of the running: not a launcher's."""
    cpus: set[int] = set()
    left_s = 0.9 * sum(running_s for running_s, _ in masks)
    least_s = 0.25 * max((running_s for running_s, _ in masks), default=0)
    for running_s, mask in sorted(masks, key=lambda pair: -pair[0]):
        if left_s > 0 or running_s > least_s:  # equal workers all count, however many
            cpus |= mask
        left_s -= running_s
    return len(cpus)


@dataclass(frozen=True)
class _Thread:
    pid: int
    running_s: float = 0.0
    queued_s: float = 0.0
    voluntary: int = 0
    involuntary: int = 0
    is_loader: bool = False
    cpus: frozenset[int] = frozenset()


class Watcher:
    """Adds up a tree's counters over one or more windows, between which it must not run."""

    def __init__(
        self, pids: Callable[[], list[int]], keepers: list[int], cpus: set[int] | None = None
    ) -> None:
        self.pids, self.keepers = pids, keepers
        self.cpus = cpus or os.sched_getaffinity(0)
        self.cgroups = Cgroups(next(iter(pids()), None))
        self.last: dict[int, _Thread] = {}
        self.read_threads()
        self.first = dict(self.last)
        self.sums = [0.0] * 8
        self.libraries: set[str] = set()
        self.gil_places: dict[int, list[range]] = {}
        self.samples = self.runnable = self.gil_waits = 0
        self.gil_visible = False

    def open(self) -> None:
        self.opened = self._now()

    def close(self) -> float:
        """End a window, and return how many cores were busy in it."""
        deltas = [after - before for before, after in zip(self.opened, self._now(), strict=True)]
        self.sums = [total + delta for total, delta in zip(self.sums, deltas, strict=True)]
        return max(0.0, deltas[1] / deltas[0])

    def sample(self) -> None:
        """Look at every thread as it runs. This costs CPU: keep it rare, or out of timed turns."""
        self.samples += 1
        for pid, thread, running in self.read_threads():
            self.runnable += running
            if running and self.gil_visible:
                continue
            # Empty if we may not look: Yama allows only a process's ancestors, by default.
            call = read_text(f"/proc/{pid}/task/{thread}/syscall").split()
            self.gil_visible |= bool(call)
            if len(call) > 3:
                self.gil_waits += any(int(call[1], 16) in at for at in self.gil_places.get(pid, ()))
        if self.samples & (self.samples - 1) == 0:  # libraries load early, and maps are long
            self.read_maps()

    def read_maps(self) -> None:
        for pid in self.pids():
            if maps := read_text(f"/proc/{pid}/maps"):
                names = {line.rpartition("/")[2] for line in maps.splitlines() if " r-xp " in line}
                found = (LIBRARIES.match(name.replace("libpython", "python")) for name in names)
                self.libraries |= {match[1] or match[2] for match in found if match}
                self.gil_places[pid] = interpreter_data(maps)

    def read_threads(self) -> list[tuple[int, int, bool]]:
        seen = []
        for pid in self.pids():
            for thread in threads_of(pid):
                path = f"/proc/{pid}/task/{thread}"
                status = read_text(f"{path}/status")
                switches = re.findall(r"ctxt_switches:\s*(\d+)", status)
                times = read_text(f"{path}/schedstat").split() or ["0", "0"]
                if len(switches) == 2:
                    with contextlib.suppress(OSError):
                        self.last[thread] = _Thread(
                            pid,
                            int(times[0]) / 1e9,
                            int(times[1]) / 1e9,
                            int(switches[0]),
                            int(switches[1]),
                            status.startswith("Name:\tpt_data_worker"),
                            frozenset(os.sched_getaffinity(thread)),
                        )
                    seen.append((pid, thread, "\nState:\tR" in status))
        return seen

    def counters(self) -> Counters:
        self.read_threads()
        window_s, cpu_s, system_s, faults, idle_s, steal_s, throttled_s, own_s = self.sums
        places = {
            pid: at for at, pid in enumerate(dict.fromkeys(t.pid for t in self.last.values()))
        }
        uses, masks, involuntary = [], [], 0
        for number, last in self.last.items():
            first = self.first.get(number, _Thread(last.pid))
            running_s, queued_s = last.running_s - first.running_s, last.queued_s - first.queued_s
            blocked_s = max(0.0, window_s - running_s - queued_s)
            switches = last.voluntary - first.voluntary
            times = (running_s, queued_s, blocked_s)
            uses.append(
                ThreadUse(places[last.pid], *times, switches, last.is_loader, number == last.pid)
            )
            involuntary += last.involuntary - first.involuntary
            masks.append((running_s, last.cpus))
        working = [use for use in uses if use.blocked_s < (1 - WORKING_SHARE) * window_s]
        return Counters(
            window_s=window_s,
            cpu_s=max(0.0, cpu_s),
            system_s=max(0.0, system_s),
            queued_s=sum(use.queued_s for use in uses),
            faults=max(0, int(faults)),
            voluntary_switches=sum(use.switches for use in uses),
            involuntary_switches=involuntary,
            throttled_s=min(window_s, throttled_s),
            steal_s=steal_s,
            foreign_s=max(0.0, len(self.cpus) * window_s - idle_s - steal_s - cpu_s - own_s),
            cpus=working_cpus(masks),
            quota=self.cgroups.quota(),
            threads=sorted(working, key=lambda use: -use.running_s)[:MAX_THREADS_KEPT],
            libraries=sorted(self.libraries),
            gil_waiters=self.gil_waits / self.samples if self.gil_visible else None,
            runnable=self.runnable / self.samples if self.samples else None,
        )

    def _now(self) -> list[float]:
        used = totals(self.pids(), self.keepers)
        host = idle_and_steal_s(self.cpus, read_text("/proc/stat"))
        return [time.monotonic(), *used, *host, self.cgroups.throttled_s(), time.process_time()]
