"""What the rules about causes may know: rates and shares, all in cores or parts of the time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from corewise.analyse.intervals import Estimate
from corewise.analyse.study import Study, mean, median
from corewise.config.cells import layout_of, make_cell
from corewise.profile.observe import Observation
from corewise.profile.time_use import TimeUse
from corewise.records.cells import Layout
from corewise.records.counters import Counters, ThreadUse
from corewise.records.inspection import Inspection
from corewise.records.machine import Machine
from corewise.records.rehearsal import Rehearsal
from corewise.records.rounds import ReadBack, SideRecord
from corewise.records.sites import LoaderSite
from corewise.records.variables import POOL_COUNTS

PLAIN = layout_of(make_cell("", "default"), make_cell("", "default"))
OPENMP = {"gomp", "iomp", "omp"}
POOL_LIBRARIES = {*OPENMP, "openblas", "mkl", "torch_cpu"}
# The counters that some kernels and sandboxes hide.
OPTIONAL_COUNTERS = ("queued", "faults_per_s", "throttled", "foreign")
# A quota that runs out in fewer of its periods than this costs next to nothing.
THROTTLED_SHARE = 0.1
# Threads that queue for more than this share of their running time scale badly for that alone.
HELD_BACK_SHARE = 0.2
# About one core's work, with room for the odd operation that releases the GIL.
ONE_CORE = (0.8, 1.3)
# One thread and some housekeeping keep fewer cores busy than this.
ONE_THREAD_UNDER = 1.2
# A thread with more than this share of its process's work is not sharing.
LIONS_SHARE = 0.8
# Two ways of counting the queue differ by less than this many threads from sampling alone.
QUEUE_NOISE = 0.5
# Short of this share of its CPUs, a runnable thread would have found a free one.
FULL_SHARE = 0.75
# Even work that splits well has serial moments between its operations.
FILLS_CORES = 0.8
# A loader that wants a core for less of its time than this mostly waits for something.
LOADING_COMPUTES_FROM = 0.5
# 80 MB of fresh pages a second.
MANY_FAULTS_PER_S = 20_000


@dataclass(frozen=True)
class Thread:
    process: int
    running: float
    queued: float = 0.0
    """Where the kernel does not say, its part of the queue that the samples showed."""
    switches_per_s: float | None = 0.0
    is_loader: bool = False
    is_main: bool = False

    @property
    def runnable(self) -> float:
        return self.running + self.queued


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
    time: TimeUse = field(default_factory=lambda: TimeUse(Inspection()))
    # The rest is known only of work that we ran ourselves.
    read_back: ReadBack = field(default_factory=ReadBack)
    shape: str | None = None
    reaches_code: bool = False
    """Whether a probe can overrule what its code sets."""
    python: str = ""
    today: Layout = PLAIN
    loader: LoaderSite | None = None
    """The busiest. With None, nothing is known of its dataset."""
    loader_workers: int = 0
    data_wait: float | None = None
    speedup: Estimate | None = None
    serial_busy: float | None = None
    serial_queued: float | None = 0.0
    job: Rehearsal = field(default_factory=Rehearsal)
    """The whole job's parts. The other facts are of its first steps."""

    @property
    def runnable(self) -> float | None:
        """The cores that it would use if it could have them."""
        return None if self.queued is None else self.busy + self.queued

    @property
    def is_on_one_thread(self) -> bool:
        return self.busy < ONE_THREAD_UNDER

    @property
    def fills_cores(self) -> bool:
        return self.busy >= FILLS_CORES * self.machine.usable_physical

    @property
    def uses_gpu(self) -> bool:
        return self.read_back.uses_gpu or "gpu" in self.libraries

    @property
    def may_be_throttled(self) -> bool:
        return self.throttled is None or self.throttled > THROTTLED_SHARE

    @property
    def unread(self) -> list[str]:
        return [name for name in OPTIONAL_COUNTERS if getattr(self, name) is None]

    @property
    def cores(self) -> int:
        """The physical cores that it may use, whole."""
        return self.machine.whole_cores

    @property
    def has_pools(self) -> bool:
        return bool(self.read_back.pools or POOL_LIBRARIES & set(self.libraries))

    @property
    def pool_sizes(self) -> list[int]:
        if self.read_back.pools or not self.has_pools:
            return list(self.read_back.pools.values())
        values = (self.variables.get(name, "") for name in POOL_COUNTS)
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
        return self.queued + (self.steal or 0) > HELD_BACK_SHARE * max(1.0, self.busy)

    @property
    def splittable(self) -> float:
        """The share of the time that more cores could shorten, as far as we know."""
        is_known = self.time.has_model and self.time.inspection.operators
        return min(1.0, self.time.operator_share()) if is_known else 1.0

    @property
    def loading(self) -> float | None:
        """The share of the time that goes to getting batches. Stacks cover whole cycles."""
        return self.time.whole.phase("data").share if self.time.whole.moments else self.data_wait

    @property
    def replay_gain(self) -> float | None:
        """What it gained when its loader handed out the same batch at once."""
        step_s, replayed_s = self.time.inspection.step_s, self.time.sightings.replayed_step_s
        return step_s / replayed_s if step_s and replayed_s else None

    @property
    def loading_computes(self) -> bool:
        """If not, it mostly waits, and workers for it need no cores of their own."""
        loaders = [thread.runnable for thread in self.threads if thread.is_loader]
        runs = sum(loaders) / len(loaders) if loaders else self.lone_worker_runs
        part = self.time.whole.phase("data")
        asleep = part.where(lambda stack: stack.waits and not stack.waits_in_library)
        if asleep.share > part.share / 2:
            return False
        return runs is None or runs >= LOADING_COMPUTES_FROM

    def variables_among(self, names: Sequence[str]) -> dict[str, str]:
        return {name: self.variables[name] for name in names if name in self.variables}

    @property
    def sharing_one_core(self) -> list[Thread]:
        """The threads of a process that has about one core's work between them, if there is one."""
        least, most = ONE_CORE
        for process in {thread.process for thread in self.threads}:
            threads = [thread for thread in self.threads if thread.process == process]
            shares = [thread.running for thread in threads]
            if least < sum(shares) < most and max(shares) < LIONS_SHARE * sum(shares):
                return threads
        return []

    @property
    def may_wait_unseen_for_gil(self) -> bool:
        """Threads that wait for it look as if they slept, or as if one of them did all the work."""
        is_hidden = self.gil_waiters is None and self.read_back.gil is not False
        return is_hidden and bool(self.sharing_one_core)

    @property
    def lone_worker_runs(self) -> float | None:
        """The share of its time that one worker wants a core; spinning threads would hide this."""
        if self.queued is None:
            return None
        if self.serial_busy is not None:
            # One thread never queues for longer than today's threads do together.
            queued = self.queued if self.serial_queued is None else self.serial_queued
            return self.serial_busy + queued
        if len(self.threads) == 1 and self.threads[0].is_main:
            return self.threads[0].runnable
        return min(self.busy + self.queued, 1.0)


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
    is_full = busy > FULL_SHARE * (middle.cpus or machine.cpus)
    if queued is not None and counted - busy - queued > QUEUE_NOISE and is_full:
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


def of_observation(seen: Observation) -> Facts:
    counted = from_counters(seen.machine, [seen.counters])
    return replace(counted, variables=seen.variables, time=TimeUse(seen.inspection))


def _loader(study: Study) -> LoaderSite | None:
    inspection = study.inspected.inspection if study.inspected else None
    return study.work.profile.loader or (inspection.loader if inspection else None)


def _of_inspection(study: Study, record: SideRecord) -> Facts:
    """With no serial run beside it, and no probes to come."""
    work, seen = study.work, record.read_back
    workers = record.steps.loader_workers if record.steps else record.loader_workers
    return replace(
        from_counters(study.machine, [record.watched or record.counters]),
        variables=work.variables if seen.variables is None else seen.variables,
        time=study.time_use,
        job=study.rehearsal or Rehearsal(),
        read_back=replace(seen, uses_gpu=study.uses_gpu),
        shape=work.profile.shape,
        today=layout_of(work.default, work.today),
        loader=_loader(study),
        loader_workers=workers,
    )


def of_default(study: Study) -> Facts | None:
    default, work = study.default, study.work
    # A script's one round against one thread says less than its inspection, which `why` has too.
    if default is None or (work.goal.tune and study.inspected and work.profile.sites):
        return _of_inspection(study, study.inspected) if study.inspected else None
    records, seen = default.own.records, default.own.read_back
    timed = from_counters(study.machine, [record.counters for record in records])
    watched = from_counters(
        study.machine, [record.watched or record.counters for record in records]
    )
    turns = [turn for record in records for turn in record.turns if turn.data_wait_s is not None]
    waited_s = sum(turn.data_wait_s or 0 for turn in turns)
    # Sampling itself queues threads a little, so its figure counts only if it is much higher.
    is_higher = timed.queued is None or (watched.queued or 0) > timed.queued + QUEUE_NOISE
    return replace(
        timed,
        busy=default.own.cores_busy,
        queued=watched.queued if is_higher else timed.queued,
        cpus=watched.cpus,
        threads=watched.threads,
        gil_waiters=watched.gil_waiters,
        libraries=watched.libraries,
        variables=work.variables if seen.variables is None else seen.variables,
        time=study.time_use,
        job=study.rehearsal or Rehearsal(),
        read_back=replace(seen, uses_gpu=study.uses_gpu),
        shape=work.profile.shape,
        reaches_code=not study.target.is_command,
        python=work.python,
        today=layout_of(work.default, work.today),
        loader=_loader(study),
        loader_workers=records[0].loader_workers,
        data_wait=waited_s / sum(turn.wall_s for turn in turns) if turns else None,
        speedup=default.ratio,
        serial_busy=default.baseline.cores_busy,
        serial_queued=default.baseline.cores_queued,
    )
