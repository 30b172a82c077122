"""What a round leaves behind. These fields are the stored format: add only with defaults."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from corewise.plan.pinning import Core

FORMAT_VERSION = 1
# The `output_error` of outputs that cannot be compared: another shape, or NaN for a number.
UNLIKE = 1e9


def total(values: Iterable[float | None]) -> float | None:
    """A sum with an unknown part is unknown."""
    parts = list(values)
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None


@dataclass(frozen=True)
class Machine:
    model: str
    online_cpus: int
    cpus: int
    """The CPUs that the affinity mask allows."""
    physical_cores: int
    """The physical cores that those CPUs belong to."""
    quota: float | None = None
    """The cgroup's limit, in cores."""
    nodes: int = 1
    memory_mb: float = 0.0
    kernel: str = ""
    fast_bfloat16: bool = False
    allocators: dict[str, str] = field(default_factory=dict)

    @property
    def usable(self) -> float:
        return min(self.cpus, self.quota or math.inf)

    @property
    def usable_physical(self) -> float:
        return min(self.physical_cores, self.usable)

    @property
    def label(self) -> str:
        return f"{self.model}, {self.usable:g} {'core' if self.usable == 1 else 'cores'}"


@dataclass(frozen=True)
class Host:
    machine: Machine
    cores: list[Core]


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


@dataclass(frozen=True)
class ReadBack:
    """What the worker saw of itself."""

    python_version: str | None = None
    torch_version: str | None = None
    gil: bool | None = None
    free_threaded: bool = False
    pools: dict[str, int] = field(default_factory=dict)
    cpus_at_start: int = 0
    cpus_after_import: int = 0
    overrides: list[str] = field(default_factory=list)
    at_ceiling: list[str] = field(default_factory=list)
    """The pools that are as large as their library allows."""
    glibc: bool = True
    torch_has_mimalloc: bool = False
    uses_gpu: bool = False

    @property
    def adjustable_pools(self) -> dict[str, int]:
        return {name: size for name, size in self.pools.items() if name not in self.at_ceiling}


@dataclass(frozen=True)
class Turn:
    number: int
    started_at: float
    steps: int
    items: float
    wall_s: float
    cpu_s: float
    data_wait_s: float | None = None
    loss: float | None = None
    trained_steps: int = 0
    """All the steps taken by the end of this turn, timed or not."""


@dataclass(frozen=True)
class SideRecord:
    turns: list[Turn]
    counters: Counters
    read_back: ReadBack = field(default_factory=ReadBack)
    watched: Counters | None = None
    """Counters from a turn in which the threads were sampled."""
    latencies_s: list[float] = field(default_factory=list)
    startup_s: float | None = None
    memory_mb: float | None = None
    total_steps: int = 0
    loader_workers: int = 0
    masks: list[list[int]] | None = None
    unsharded: bool = False
    downloads_again: bool = False
    """It downloaded something that was thrown away with its private writes."""

    @property
    def wall_s(self) -> float:
        return sum(turn.wall_s for turn in self.turns)

    @property
    def items_per_s(self) -> float:
        return sum(turn.items for turn in self.turns) / self.wall_s

    @property
    def cores_busy(self) -> float:
        return sum(turn.cpu_s for turn in self.turns) / self.wall_s


@dataclass(frozen=True)
class Round:
    number: int
    machine: Machine
    status: str
    reason: str = ""
    baseline: SideRecord | None = None
    cell: SideRecord | None = None
    output_error: float | None = None
    paired: bool = True
    """False if the sides did not fit in memory together, and ran one after the other."""
    elapsed_s: float = 0.0
    log_tail: str = ""
