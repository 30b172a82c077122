"""The words for when the cores are busy with something else."""

from corewise.analyse.causes.allocator import PageFaults
from corewise.analyse.causes.oversubscribed import Queueing
from corewise.analyse.causes.spin_wait import BusyHelpers, ExtraCpuTime
from corewise.report import words
from corewise.report.causes.base import SLEEP_TEST, Wording, wording


@wording.register
def _queueing(seen: Queueing) -> Wording:
    remedy = (
        f"Keep workers × threads in each at {seen.cores} or below; with several workers, set "
        "OMP_NUM_THREADS=1."
    )
    if seen.loader_workers:
        remedy = f"Keep num_workers and torch's threads together at {max(2, seen.cores)} or below."
    return Wording(
        "It runs more threads than there are cores, and they get in one another's way.",
        f"On average {seen.runnable:.1f} of its threads wanted to run on "
        f"{words.count(seen.cpus, 'CPU')}, so they stood in the queue {seen.share:.0%} of that "
        "time.",
        remedy,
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
