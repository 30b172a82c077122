"""The words for each kind of evidence, and for what a probe showed."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from corewise.analyse.causes.affinity import Confined
from corewise.analyse.causes.allocator import PageFaults
from corewise.analyse.causes.busy_machine import Crowded
from corewise.analyse.causes.data_loading import Starved
from corewise.analyse.causes.gil import GilWaiters, Handovers
from corewise.analyse.causes.oversubscribed import Queueing
from corewise.analyse.causes.quota import Throttled
from corewise.analyse.causes.saturated import CoresFull
from corewise.analyse.causes.small_ops import OneThread, PoorScaling
from corewise.analyse.causes.spin_wait import BusyHelpers, ExtraCpuTime
from corewise.analyse.causes.thread_cap import Capped
from corewise.analyse.causes.unknown import NotMeasured, OnGpu, Unexplained
from corewise.analyse.causes.waiting import Asleep
from corewise.analyse.diagnosis import Finding
from corewise.analyse.probes import WORTHWHILE
from corewise.analyse.suspicion import CodePlace, Evidence
from corewise.report import words

GPU = "It uses a GPU, and corewise can explain and tune only work that runs on the CPU."
COUNTERS = {
    "queued": "the wait for a CPU",
    "faults_per_s": "page faults",
    "throttled": "throttling",
    "foreign": "other programs' use of the CPUs",
    "gil_waiters": "who waits for the GIL",
}
SPEED_TEST = "with {change} it ran {ratio} as fast as today"
SLEEP_TEST = "with idle threads put to sleep, {busy:.2f} cores were busy, at {ratio} the speed"
# Less than this many cores is the hypervisor's own housekeeping, and not worth a clause.
LEAST_STEAL = 0.02


class Wording(NamedTuple):
    headline: str
    """For someone who has never heard of OpenMP."""
    evidence: str
    remedy: str
    test: str = SPEED_TEST


@dataclass(frozen=True)
class Cause:
    """A finding, in words."""

    cause: str
    headline: str
    evidence: str
    remedy: str
    confirmed: bool
    test: str
    """What its probe showed, if one ran."""
    place: CodePlace | None

    def to_json(self) -> dict[str, Any]:
        return {
            "cause": self.cause,
            "evidence": self.evidence,
            "confirmed": self.confirmed,
            "remedy": self.remedy,
            "file": self.place.file if self.place else None,
            "line": self.place.line if self.place else None,
        }


def in_words(finding: Finding) -> Cause:
    headline, evidence, remedy, template = wording(finding.suspicion.evidence)
    test = ""
    if probe := finding.probe:
        change = words.describe(probe.cell)
        shown = template.format(change=change, ratio=probe.ratio, busy=probe.own.cores_busy)
        test = f"{'Confirmed' if finding.confirmed else 'Not confirmed'} by a test: {shown}."
    place = finding.suspicion.place
    return Cause(finding.cause, headline, evidence, remedy, finding.confirmed, test, place)


def either(counters: Sequence[str]) -> str:
    return " or ".join(COUNTERS[name] for name in counters)


def _assignments(variables: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in variables.items())


@functools.singledispatch
def wording(seen: Evidence) -> Wording:
    raise NotImplementedError(f"{type(seen).__name__} has no wording in {__name__}")


# It is not given the cores.


@wording.register
def _throttled(seen: Throttled) -> Wording:
    ran_out = "" if seen.periods is None else f", and ran out in {seen.periods:.0%} of the periods"
    return Wording(
        "A container or batch system limits how much CPU it may use.",
        f"Its quota is {words.count(seen.limit, 'core')} of the {seen.cpus} that it can see; "
        f"it used {seen.busy:.2f}{ran_out}.",
        "Raise the limit (docker --cpus, or Kubernetes' limits.cpu), or set "
        f"OMP_NUM_THREADS={seen.threads_that_fit} so that spare threads do not burn the allowance.",
    )


@wording.register
def _confined(seen: Confined) -> Wording:
    look_outside = "Look for taskset, numactl, a cpuset, or a batch job with too few CPUs."
    origin, remedy = {
        "variable": (
            f", under {_assignments(seen.variables)}",
            "Unset that variable; child processes inherit its mask.",
        ),
        "import": (", from the moment that torch was imported", look_outside),
        "itself": (
            ", by its own doing",
            "Remove the sched_setaffinity call or the taskset that narrows it.",
        ),
        "outside": ("", look_outside),
    }[seen.origin]
    return Wording(
        "It is confined to some of the CPUs.",
        f"Its threads may run on {seen.cpus} of the {seen.online_cpus} CPUs{origin}, and they "
        f"keep {seen.busy:.2f} busy.",
        remedy,
    )


@wording.register
def _crowded(seen: Crowded) -> Wording:
    evidence = f"Other programs used {seen.foreign:.2f} of the {seen.cpus} CPUs"
    if seen.steal > LEAST_STEAL:
        evidence += f" and the hypervisor took {seen.steal:.2f}"
    if seen.queued is not None:
        evidence += f", while on average {seen.queued:.2f} of its own threads waited for one"
    return Wording(
        "Other programs are using the cores.",
        f"{evidence}.",
        "Stop them (top shows which they are), or use only as many threads as cores are free.",
    )


@wording.register
def _capped(seen: Capped) -> Wording:
    culprit = "A call or a variable in the program"
    remedy = f"Remove the set_num_threads call or the limit, or raise it to {seen.better_size}."
    if seen.variables:
        culprit = _assignments(seen.variables)
        remedy = f"Unset the variable, or set it to {seen.better_size}."
    return Wording(
        "It has been told to use fewer threads than there are cores.",
        f"{culprit} holds {seen.library or 'its maths'} to {words.count(seen.size, 'thread')}, "
        f"so {seen.busy:.2f} of {seen.cores} cores are busy.",
        remedy,
    )


# Its threads have nothing to run.


def _gil(evidence: str) -> Wording:
    return Wording(
        "Its Python threads take turns: only one may run Python at a time (the GIL).",
        evidence,
        "Use processes instead of threads, or a free-threaded Python.",
    )


@wording.register
def _gil_waiters(seen: GilWaiters) -> Wording:
    return _gil(
        f"On average {seen.waiters:.1f} of its threads were waiting for the GIL, and "
        f"{seen.busy:.2f} of {seen.usable:g} cores were busy."
    )


@wording.register
def _handovers(seen: Handovers) -> Wording:
    return _gil(
        f"{seen.threads} threads share {seen.busy:.2f} cores and keep handing over to one "
        "another, as they do under the GIL (another lock would look the same)."
    )


@wording.register
def _starved(seen: Starved) -> Wording:
    evidence = f"Its main thread is idle {seen.share:.0%} of the time"
    if seen.is_timed:
        evidence = f"It spends {seen.share:.0%} of its time getting the next batch"
    workers = words.count(seen.workers, "loader worker") if seen.workers else "no loader workers"
    return Wording(
        "The model waits for its data.",
        f"{evidence}, with {workers}.",
        f"Give the DataLoader num_workers={seen.more_workers}, or make each item cheaper: cache "
        "it, or decode and resize it ahead of time.",
    )


@wording.register
def _asleep(seen: Asleep) -> Wording:
    return Wording(
        "It spends its time waiting, not computing.",
        f"A worker is asleep or blocked {seen.share:.0%} of the time, on something like the disk, "
        "the network, a lock or a timer.",
        "Overlap the waits with more threads or asyncio tasks, or remove them; faster cores will "
        "not help.",
    )


@wording.register
def _poor_scaling(seen: PoorScaling) -> Wording:
    return Wording(
        "Its operations are too small to share among threads.",
        f"{seen.threads} threads run it {seen.speedup} as fast as one, so little of each step is "
        "large enough to split, or plain Python runs between the operations.",
        "Use larger batches, or one process for each core with one thread in each.",
        SLEEP_TEST,
    )


@wording.register
def _one_thread(seen: OneThread) -> Wording:
    work = "plain Python or operations too small to split" if seen.has_pools else "serial code"
    evidence = f"{seen.busy:.2f} of {seen.usable:g} cores are busy with {work}"
    if seen.is_gil_ruled_out:
        evidence += ", and no thread waits for the GIL"
    remedy = (
        "Split the work among processes, one for each core, or hand it to torch or NumPy in large "
        "batches."
    )
    if seen.may_be_capped:
        remedy += " If it calls set_num_threads(1), remove that first."
    return Wording(
        "It runs on one thread, and one thread can fill only one core.",
        f"{evidence}.",
        remedy,
        "offered {change}, it kept {busy:.2f} cores busy, at {ratio} the speed",
    )


# The cores are busy with something other than the work.


@wording.register
def _queueing(seen: Queueing) -> Wording:
    return Wording(
        "It runs more threads than there are cores, and they get in one another's way.",
        f"On average {seen.runnable:.1f} of its threads wanted to run on "
        f"{words.count(seen.cpus, 'CPU')}, so they stood in the queue {seen.share:.0%} of that "
        "time.",
        f"Keep workers × threads in each at {seen.cores} or below; with several workers, set "
        "OMP_NUM_THREADS=1.",
    )


def _spinning(evidence: str) -> Wording:
    return Wording(
        "Idle threads spin while they wait, so the CPU looks busier than it is.",
        evidence,
        "Set OMP_WAIT_POLICY=PASSIVE or use fewer threads; that frees cores for other work.",
        SLEEP_TEST,
    )


@wording.register
def _extra_cpu_time(seen: ExtraCpuTime) -> Wording:
    return _spinning(
        f"It keeps {seen.busy:.2f} cores busy for work that takes {seen.useful:.2f} on one thread."
    )


@wording.register
def _busy_helpers(seen: BusyHelpers) -> Wording:
    return _spinning(
        f"Its helper threads run {seen.helper:.0%} of the time, though the main thread that gives "
        f"them work runs only {seen.main:.0%}."
    )


@wording.register
def _page_faults(seen: PageFaults) -> Wording:
    remedies = {
        "glibc": "Set MALLOC_TRIM_THRESHOLD_=1073741824 and MALLOC_MMAP_MAX_=0, or preload "
        "tcmalloc.",
        "mimalloc": "Set MIMALLOC_PURGE_DELAY=-1: this torch allocates with a mimalloc of its own.",
        "other": "Preload tcmalloc or jemalloc.",
    }
    return Wording(
        "It keeps handing memory back to the system and fetching it again.",
        f"It takes {seen.per_s:,.0f} page faults a second, and {seen.kernel_share:.0%} of its CPU "
        "time goes to the kernel.",
        remedies[seen.malloc],
    )


# No fault was found.


@wording.register
def _cores_full(seen: CoresFull) -> Wording:
    headline = "Nothing is wrong: the cores are already doing useful work."
    evidence = f"{seen.busy:.2f} of {words.count(seen.cores, 'core')} are busy"
    if threads := seen.hardware_threads:
        evidence += (
            f", which a CPU monitor shows as {seen.busy / threads:.0%} because it counts "
            f"{threads} hardware threads: that is all your physical cores"
        )
    if seen.speedup is not None and seen.speedup.value > WORTHWHILE:
        evidence += f", and it runs {seen.speedup} as fast as on one thread"
    if not seen.is_useful:
        headline = "The cores are busy."
        if seen.has_pools:
            evidence += " (from outside, a thread that spins looks like one that works)"
    remedy = "More threads will not help; only doing less work for each item, or more cores, will."
    return Wording(headline, f"{evidence}.", remedy)


@wording.register
def _unexplained(seen: Unexplained) -> Wording:
    headline = "We cannot tell what holds it back."
    evidence = f"{seen.busy:.2f} of {words.count(seen.usable, 'core')} are busy"
    if seen.speedup is not None:
        evidence += f" and it runs {seen.speedup} as fast as on one thread"
    if seen.hidden:
        return Wording(
            headline,
            f"{evidence}, but we cannot read {either(seen.hidden)} here.",
            "Run corewise as the job's own user, and outside a sandbox such as gVisor.",
        )
    return Wording(
        headline,
        f"{evidence}, but the counters fit none of the known causes.",
        "Memory bandwidth, or a mix of small losses, would look like this; a profiler such as "
        "torch.profiler or py-spy is the next step.",
    )


@wording.register
def _on_gpu(seen: OnGpu) -> Wording:
    remedy = "torch.profiler shows where a GPU's time goes."
    return Wording("The CPU's counters cannot explain it.", GPU, remedy)


@wording.register
def _not_measured(seen: NotMeasured) -> Wording:
    return Wording(
        "There is nothing to explain yet.",
        "The work as run today was not measured on this machine, or did not run.",
        "Mend what failed.",
    )
