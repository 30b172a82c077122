"""The kernel's account of a process tree."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field


def total(values: Iterable[float | None]) -> float | None:
    """A sum with an unknown part is unknown."""
    parts = list(values)
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


@dataclass(frozen=True)
class ThreadUse:
    process: int
    """The process's place in the tree, from 0."""
    running_s: float
    queued_s: float | None
    blocked_s: float | None
    switches: int | None
    """Voluntary context switches."""
    is_loader: bool = False
    is_main: bool = False


@dataclass(frozen=True)
class Counters:
    """The kernel's account of a process tree over `window_s` seconds. None is unknown."""

    window_s: float
    cpu_s: float
    system_s: float = 0.0
    queued_s: float | None = 0.0
    faults: int | None = 0
    voluntary_switches: int | None = 0
    involuntary_switches: int | None = 0
    throttled_s: float | None = 0.0
    """Seconds of the window that lay in periods in which the cgroup ran out of quota."""
    steal_s: float | None = 0.0
    foreign_s: float | None = 0.0
    """CPU that other programs used on the CPUs that we may use."""
    cpus: int = 0
    """How many CPUs the working threads were allowed, together."""
    quota: float | None = None
    threads: list[ThreadUse] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    """The thread pools, allocators and runtimes that are loaded."""
    gil_waiters: float | None = None
    """Threads waiting for the GIL at an average moment; None if not sampled or not visible."""
    runnable: float | None = None
    """Threads running or queued at an average moment; this sees the short-lived ones too."""

    @property
    def cores_busy(self) -> float:
        return self.cpu_s / self.window_s

    def per_second(self, count: float | None) -> float | None:
        return None if count is None else count / self.window_s

    @property
    def cores_queued(self) -> float | None:
        """Where the kernel keeps no account of the queue, the samples of runnable threads do."""
        if self.queued_s is None and self.runnable is not None:
            return max(0.0, self.runnable - self.cores_busy)
        return self.per_second(self.queued_s)

    @property
    def faults_per_s(self) -> float | None:
        return self.per_second(self.faults)

    @property
    def wakes_per_s(self) -> float | None:
        return self.per_second(self.voluntary_switches)
