"""Causes that keep cores busy with something other than the work."""

from corewise.analyse import words
from corewise.analyse.causes.suspicion import Suspicion, as_today, if_faster, with_threads
from corewise.analyse.facts import Facts
from corewise.analyse.study import Outcome
from corewise.plan.cells import Cell

OPENMP = {"gomp", "iomp", "omp"}
PASSIVE_TEST = "with idle threads put to sleep, {busy:.2f} cores were busy, at {ratio} the speed"
# 80 MB of fresh pages a second.
MANY_FAULTS_PER_S = 20_000


def passive(facts: Facts) -> Cell:
    """Today's run with idle pool threads put to sleep; OpenBLAS has a knob of its own."""
    policy = {"wait_policy": "passive"} if OPENMP & set(facts.libraries) else {}
    blas = {"OPENBLAS_THREAD_TIMEOUT": "4"} if "openblas" in facts.libraries else {}
    return as_today(facts, env=blas, **policy)


def oversubscribed(facts: Facts) -> Suspicion | None:
    if facts.queued is None or facts.runnable is None:
        return None
    size, workers = max(facts.pool_sizes, default=1), facts.today.workers
    too_many = size * workers + facts.loader_workers > facts.cpus
    is_alone = facts.foreign is not None and facts.foreign < 0.15 * facts.cpus
    own_queue = facts.queued > 0.25 * facts.cpus and is_alone
    if facts.runnable < 1.25 * facts.cpus and not (too_many and own_queue):
        return None
    fewer = facts.cores if size > facts.cpus and workers == 1 and not facts.loader_workers else 1
    count = min(facts.loader_workers or workers, facts.cores)
    return Suspicion(
        0.3 + 0.5 * facts.queued / facts.runnable,
        "It runs more threads than there are cores, and they get in one another's way.",
        f"On average {facts.runnable:.1f} of its threads wanted to run on "
        f"{words.count(facts.cpus, 'CPU')}, so they stood in the queue "
        f"{facts.queued / facts.runnable:.0%} of that time.",
        f"Keep workers × threads in each at {facts.cores} or below; with several workers, set "
        "OMP_NUM_THREADS=1.",
        with_threads(facts, fewer, count),
        seen_directly=True,
        may_be_harmless=True,
    )


def _saves_cpu(probe: Outcome) -> bool | None:
    cpu_per_item = probe.own.cores_busy / probe.ratio.value / probe.baseline.cores_busy
    if cpu_per_item > 0.85 or probe.ratio.value < 0.8:
        return False
    return (cpu_per_item < 0.78 and probe.ratio.above(0.6)) or None


def spin_wait(facts: Facts) -> Suspicion | None:
    if not facts.has_pools or facts.may_be_throttled or (facts.foreign or 0) > 0.25 * facts.cpus:
        return None
    useful = facts.useful
    if useful is not None and facts.serial_busy is not None:
        wasted = min(facts.busy - useful, facts.busy - facts.serial_busy * facts.today.workers)
        evidence = (
            f"It keeps {facts.busy:.2f} cores busy for work that takes {useful:.2f} on one thread."
        )
    else:
        # A pool's helpers only ever work beside the main thread, so they cannot outwork it.
        main = max((thread.running for thread in facts.threads if thread.is_main), default=0.0)
        helpers = [
            thread.running
            for thread in facts.threads
            if not thread.is_main
            and thread.switches_per_s is not None
            and thread.switches_per_s < 50
        ]
        wasted = sum(max(0.0, helper - main) for helper in helpers) if main > 0.02 else 0.0
        evidence = (
            f"Its helper threads run {max(helpers, default=0):.0%} of the time, though the main "
            f"thread that gives them work runs only {main:.0%}."
        )
    if wasted < max(0.3, 0.25 * facts.busy):
        return None
    return Suspicion(
        0.7 * wasted / facts.machine.usable,
        "Idle threads spin while they wait, so the CPU looks busier than it is.",
        evidence,
        "Set OMP_WAIT_POLICY=PASSIVE or use fewer threads; that frees cores for other work.",
        passive(facts),
        _saves_cpu,
        test=PASSIVE_TEST,
    )


def _if_faster_than_a_faulting_run(probe: Outcome) -> bool | None:
    """Launches with a lucky heap take no faults, and then the probe had nothing to remove."""
    rates = [side.counters.faults_per_s or 0 for side in probe.baseline.records]
    verdict = if_faster(probe)
    return None if verdict is False and min(rates) < MANY_FAULTS_PER_S else verdict


def allocator(facts: Facts) -> Suspicion | None:
    share = min(1.0, facts.system / max(facts.busy, 0.01))
    if facts.faults_per_s is None or facts.faults_per_s < MANY_FAULTS_PER_S or share < 0.08:
        return None
    remedy = "Set MALLOC_TRIM_THRESHOLD_=1073741824 and MALLOC_MMAP_MAX_=0, or preload tcmalloc."
    probe = as_today(facts, allocator="retain")
    if facts.read_back.torch_has_mimalloc:
        remedy = "Set MIMALLOC_PURGE_DELAY=-1: this torch allocates with a mimalloc of its own."
        probe = as_today(facts, env={"MIMALLOC_PURGE_DELAY": "-1"})
    elif not facts.read_back.glibc:
        remedy = "Preload tcmalloc or jemalloc."
    return Suspicion(
        1.5 * share,
        "It keeps handing memory back to the system and fetching it again.",
        f"It takes {facts.faults_per_s:,.0f} page faults a second, and {share:.0%} of its CPU time "
        "goes to the kernel.",
        remedy,
        probe,
        _if_faster_than_a_faulting_run,
        seen_directly=share >= 0.3,
    )
