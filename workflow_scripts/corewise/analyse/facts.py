"""What the rules about causes may know: rates and shares, all in cores or parts of the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from corewise.analyse.intervals import Estimate
from corewise.analyse.study import Study, mean, median
from corewise.measure.records import Counters, Machine, ReadBack, ThreadUse
from corewise.plan.cells import Cell, Layout, layout
from corewise.plan.variables import COUNTS

PLAIN = layout(Cell.of("", "default"), Cell.of("", "default"))
POOL_LIBRARIES = {"gomp", "iomp", "omp", "openblas", "mkl", "torch_cpu"}


@dataclass(frozen=True)
class Thread:
    process: int
    running: float
    queued: float = 0.0
    """Where the kernel does not say, its part of the queue that the samples showed."""
    switches_per_s: float | None = 0.0
    is_loader: bool = False
    is_main: bool = False


@dataclass(frozen=True)
class Facts:
    """A counter that could not be read is None, and no cause may rest on it."""

    machine: Machine
    busy: float
    cpus: int
    """How many CPUs its working threads may run on."""
    queued: float | None = 0.0
    system: float = 0.0
    faults_per_s: float | None = 0.0
    throttled: float | None = 0.0
    foreign: float | None = 0.0
    steal: float | None = 0.0
    quota: float | None = None
    threads: Sequence[Thread] = ()
    gil_waiters: float | None = None
    libraries: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    # The rest is known only of work that we ran ourselves.
    read_back: ReadBack = field(default_factory=ReadBack)
    shape: str | None = None
    python: str = ""
    today: Layout = PLAIN
    loader_workers: int = 0
    data_wait: float | None = None
    speedup: Estimate | None = None
    serial_busy: float | None = None
    serial_queued: float | None = 0.0

    @property
    def runnable(self) -> float | None:
        """The cores that it would use if it could have them."""
        return None if self.queued is None else self.busy + self.queued

    @property
    def uses_gpu(self) -> bool:
        return self.read_back.uses_gpu or "gpu" in self.libraries

    @property
    def may_be_throttled(self) -> bool:
        return self.throttled is None or self.throttled > 0.1

    @property
    def unread(self) -> list[str]:
        """The counters that are unknown, in words."""
        counters = {
            "the wait for a CPU": self.queued,
            "page faults": self.faults_per_s,
            "throttling": self.throttled,
            "other programs' use of the CPUs": self.foreign,
        }
        return [name for name, value in counters.items() if value is None]

    @property
    def cores(self) -> int:
        """The physical cores that it may use, whole."""
        return max(1, int(self.machine.usable_physical))

    @property
    def has_pools(self) -> bool:
        return bool(self.read_back.pools or POOL_LIBRARIES & set(self.libraries))

    @property
    def pool_sizes(self) -> list[int]:
        if self.read_back.pools or not self.has_pools:
            return list(self.read_back.pools.values())
        values = (self.variables.get(name, "") for name in COUNTS[:3])
        return [int(value) for value in values if value.isdigit() and int(value)]

    @property
    def useful(self) -> float | None:
        """The cores that its rate of work would take at the serial run's cost for each item."""
        if self.speedup is None or self.serial_busy is None:
            return None
        return self.serial_busy * self.speedup.value

    @property
    def may_be_held_back(self) -> bool:
        """If its threads wait for CPUs, how well they scale says nothing about the work."""
        if self.queued is None or self.may_be_throttled:
            return True
        return self.queued + (self.steal or 0) > 0.2 * max(1.0, self.busy)


def _thread(use: ThreadUse, window: Counters) -> Thread:
    queued = window.per_second(use.queued_s)
    if queued is None:
        queued = (window.cores_queued or 0.0) * use.running_s / max(window.cpu_s, use.running_s)
    running, switches_per_s = use.running_s / window.window_s, window.per_second(use.switches)
    return Thread(use.process, running, queued, switches_per_s, use.is_loader, use.is_main)


def from_counters(machine: Machine, windows: Sequence[Counters]) -> Facts:
    """The median over the windows, so that one disturbed round does not make a cause."""
    middle = sorted(windows, key=lambda window: window.cores_busy)[len(windows) // 2]
    busy = median(window.cores_busy for window in windows) or 0.0
    queued = median(window.cores_queued for window in windows)
    # Threads that live for less than a sample are missing from the sum, but not from the count.
    counted = mean(window.runnable for window in windows) or 0.0
    is_full = busy > 0.75 * (middle.cpus or machine.cpus)
    if queued is not None and counted - busy - queued > 0.5 and is_full:
        queued = counted - busy
    return Facts(
        machine=machine,
        busy=busy,
        cpus=middle.cpus or machine.cpus,
        queued=queued,
        system=sum(w.system_s for w in windows) / sum(w.window_s for w in windows),
        # The mean: a heap that is lucky in two launches of three still costs the third.
        faults_per_s=mean(w.faults_per_s for w in windows),
        throttled=median(w.per_second(w.throttled_s) for w in windows),
        foreign=median(w.per_second(w.foreign_s) for w in windows),
        steal=median(w.per_second(w.steal_s) for w in windows),
        quota=middle.quota,
        threads=[_thread(use, middle) for use in middle.threads],
        gil_waiters=mean(window.gil_waiters for window in windows),
        libraries=middle.libraries,
    )


def of_default(study: Study) -> Facts | None:
    default, work = study.default, study.work
    if default is None:
        return None
    records = default.own.records
    timed = from_counters(study.machine, [record.counters for record in records])
    watched = from_counters(
        study.machine, [record.watched or record.counters for record in records]
    )
    turns = [turn for record in records for turn in record.turns if turn.data_wait_s is not None]
    waited_s = sum(turn.data_wait_s or 0 for turn in turns)
    # Sampling itself queues threads a little, so its figure counts only if it is much higher.
    is_higher = timed.queued is None or (watched.queued or 0) > timed.queued + 0.5
    return replace(
        timed,
        busy=default.own.cores_busy,
        queued=watched.queued if is_higher else timed.queued,
        cpus=watched.cpus,
        threads=watched.threads,
        gil_waiters=watched.gil_waiters,
        libraries=watched.libraries,
        variables=work.variables,
        read_back=replace(default.own.read_back, uses_gpu=study.uses_gpu),
        shape=work.profile.shape,
        python=work.python,
        today=layout(work.default, work.today),
        loader_workers=records[0].loader_workers,
        data_wait=waited_s / sum(turn.wall_s for turn in turns) if turns else None,
        speedup=default.ratio,
        serial_busy=default.baseline.cores_busy,
        serial_queued=default.baseline.cores_queued,
    )
