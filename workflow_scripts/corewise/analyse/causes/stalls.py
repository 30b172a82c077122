"""Causes inside the work that leave cores idle: its threads have nothing to run."""

from corewise.analyse.causes.suspicion import Suspicion, took_effect, with_threads
from corewise.analyse.causes.waste import PASSIVE_TEST, passive
from corewise.analyse.facts import Facts, Thread
from corewise.analyse.study import Outcome
from corewise.plan.cells import Cell
from corewise.plan.modes import INDEPENDENT

# Each extra thread adding less than this share of a core is poor scaling.
POOR_EFFICIENCY = 0.35
IDLE_HELPERS = 0.45
# A thread that sleeps this often gets under half a millisecond of work at a time.
RESTLESS_PER_S = 2000


def _sharing_one_core(facts: Facts) -> list[Thread]:
    """The threads of a process that has about one core's work between them, if there is one."""
    for process in {thread.process for thread in facts.threads}:
        threads = [t for t in facts.threads if t.process == process]
        total = sum(thread.running for thread in threads)
        if 0.8 < total < 1.3 and max(thread.running for thread in threads) < 0.8 * total:
            return threads
    return []


def _takes_turns_like_the_gil(facts: Facts) -> bool:
    """They share a core, switching every few ms, although other cores are free."""
    switches_per_s = sum(thread.switches_per_s or 0 for thread in _sharing_one_core(facts))
    has_free_cores = facts.queued is not None and facts.queued < 0.3
    return switches_per_s > 100 and "python" in facts.libraries and has_free_cores


def _may_be_the_gil(facts: Facts) -> bool:
    """Threads that wait for it look as if they slept, or as if one of them did all the work."""
    is_hidden = facts.gil_waiters is None and facts.read_back.gil is not False
    return gil(facts) is not None or (is_hidden and bool(_sharing_one_core(facts)))


def gil(facts: Facts) -> Suspicion | None:
    waiters = facts.gil_waiters
    if facts.read_back.gil is False:
        return None
    if waiters is None and _takes_turns_like_the_gil(facts):
        evidence = (
            f"{len(facts.threads)} threads share {facts.busy:.2f} cores and keep handing over to "
            "one another, as they do under the GIL (another lock would look the same)."
        )
    elif waiters is not None and waiters >= 0.2:
        evidence = (
            f"On average {waiters:.1f} of its threads were waiting for the GIL, and "
            f"{facts.busy:.2f} of {facts.machine.usable:g} cores were busy."
        )
    else:
        return None
    today = facts.today
    settings = {"threads_per_worker": 1, **today.settings}
    count = max(2, min(today.workers, facts.cores))
    return Suspicion(
        0.2 if facts.busy > 0.9 * facts.cores else 0.6 + 0.4 * min(1.0, waiters or 0.5),
        "Its Python threads take turns: only one may run Python at a time (the GIL).",
        evidence,
        "Use processes instead of threads, or a free-threaded Python.",
        Cell.of(facts.python, "multiprocessing", count, **settings)
        if today.mode == "threading"
        else None,
        seen_directly=True,
    )


def data_loading(facts: Facts) -> Suspicion | None:
    share = facts.data_wait
    loaders = {thread.process for thread in facts.threads if thread.is_loader}
    if share is not None:
        evidence = f"It spends {share:.0%} of its time getting the next batch"
    elif loaders and facts.queued is not None:
        mains = [t.running + t.queued for t in facts.threads if t.is_main and not t.is_loader]
        share = 1 - max(mains, default=0.0)
        evidence = f"Its main thread is idle {share:.0%} of the time"
    if share is None or share < 0.3:
        return None
    workers = facts.loader_workers or len(loaders)
    more = max(2, 2 * workers, min(facts.cores // 2, 8))
    can_probe = facts.shape in ("dataset", "training") and facts.today.workers == 1
    return Suspicion(
        share + 0.2,
        "The model waits for its data.",
        f"{evidence}, with {workers or 'no'} loader {'worker' if workers == 1 else 'workers'}.",
        f"Give the DataLoader num_workers={more}, or make each item cheaper: cache it, or decode "
        "and resize it ahead of time.",
        Cell.of(facts.python, "dataloader", more, **facts.today.settings) if can_probe else None,
        seen_directly=share >= 0.5,
    )


def _lone_worker_runs(facts: Facts) -> float | None:
    """The share of its time that one worker wants a core; spinning threads would hide this."""
    if facts.queued is None:
        return None
    if facts.serial_busy is None:
        mains = [t.running + t.queued for t in facts.threads if t.is_main]
        runnable = facts.busy + facts.queued
        return min(runnable, 1.0) if len(facts.threads) != 1 or not mains else mains[0]
    # One thread never queues for longer than today's threads do together.
    return facts.serial_busy + (
        facts.queued if facts.serial_queued is None else facts.serial_queued
    )


def waiting(facts: Facts) -> Suspicion | None:
    runs = _lone_worker_runs(facts)
    if runs is None or facts.runnable is None:
        return None
    shares = [thread.running + thread.queued for thread in facts.threads]
    all_blocked = (
        sum(share > 0.15 for share in shares) > 1
        and max(shares) < 0.65
        and facts.runnable < 0.65 * facts.cores
    )
    hidden_by_workers = facts.today.workers > 1 and facts.runnable > 0.75
    has_loader = data_loading(facts) or facts.loader_workers
    explained = facts.may_be_throttled or has_loader or _may_be_the_gil(facts)
    if explained or not ((runs < 0.75 and not hidden_by_workers) or all_blocked):
        return None
    idle = 1 - (max(shares) if runs >= 0.75 else runs)
    more = max(2, 2 * facts.today.workers)
    return Suspicion(
        0.3 + idle,
        "It spends its time waiting, not computing.",
        f"A worker is asleep or blocked {idle:.0%} of the time, on something like the disk, the "
        "network, a lock or a timer.",
        "Overlap the waits with more threads or asyncio tasks, or remove them; faster cores will "
        "not help.",
        Cell.of(facts.python, "multiprocessing", more) if facts.shape in INDEPENDENT else None,
        seen_directly=True,
    )


def small_ops(facts: Facts) -> Suspicion | None:
    runs = _lone_worker_runs(facts)
    one_busy_worker = facts.today.workers == 1 and runs is not None and 0.6 <= runs < 1.3
    explained = facts.may_be_held_back or _may_be_the_gil(facts) or (facts.data_wait or 0) >= 0.5
    if facts.cores < 2 or not one_busy_worker or explained:
        return None
    if facts.busy < 1.2:
        return None if waiting(facts) else _one_thread(facts)
    threads = min(max(facts.pool_sizes, default=round(facts.busy)), facts.cores)
    speedup = facts.speedup
    if speedup is None or threads < 2 or speedup.value >= 1 + POOR_EFFICIENCY * (threads - 1):
        return None
    is_sure = speedup.below(1 + 0.6 * (threads - 1))

    def judge(probe: Outcome) -> bool | None:
        # Told to sleep when idle, the helpers of small ops mostly sleep, or are woken without end.
        # Helpers that do neither have plenty of work, and it is the hardware that does not scale.
        helpers_work = (probe.own.cores_busy - 1) / (threads - 1)
        wakes_per_s = probe.own.typical(lambda side: side.counters.wakes_per_s)
        if helpers_work > IDLE_HELPERS:
            if wakes_per_s is None:
                return None
            if wakes_per_s / threads < RESTLESS_PER_S:
                return False
        return is_sure or None

    return Suspicion(
        0.15 * is_sure + max(0.0, 1 - speedup.value / threads),
        "Its operations are too small to share among threads.",
        f"{threads} threads run it {speedup} as fast as one, so little of each step is large "
        "enough to split, or plain Python runs between the operations.",
        "Use larger batches, or one process for each core with one thread in each.",
        passive(facts),
        judge,
        test=PASSIVE_TEST,
    )


def _one_thread(facts: Facts) -> Suspicion:
    def judge(probe: Outcome) -> bool | None:
        if not took_effect(probe):
            return None
        return False if probe.ratio.value > 1.3 else probe.ratio.below(1.3) or None

    may_be_capped = facts.has_pools and not facts.pool_sizes
    work = "plain Python or operations too small to split" if facts.has_pools else "serial code"
    return Suspicion(
        0.95 - 1 / facts.cores,
        "It runs on one thread, and one thread can fill only one core.",
        f"{facts.busy:.2f} of {facts.machine.usable:g} cores are busy with {work}"
        + (", and no thread waits for the GIL." if facts.gil_waiters is not None else "."),
        "Split the work among processes, one for each core, or hand it to torch or NumPy in large "
        "batches." + " If it calls set_num_threads(1), remove that first." * may_be_capped,
        with_threads(facts, facts.cores),
        judge,
        test="offered {change}, it kept {busy:.2f} cores busy, at {ratio} the speed",
    )
