"""Its work comes in pieces that are too small to share among threads."""

import statistics
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.intervals import Estimate
from corewise.analyse.probes import took_effect, with_threads, without_spinning
from corewise.analyse.study import Outcome
from corewise.analyse.suspicion import (
    LEAST_WASTE,
    SLEEP_TEST,
    Evidence,
    Suspicion,
    Wording,
    ceiling_of,
)
from corewise.profile.stacks import MODELS_PHASES
from corewise.profile.time_use import NEEDED_SHARE
from corewise.records import phrases
from corewise.records.inspection import Frame

# One worker that wants this much of a core neither sleeps much nor has threads of its own.
ONE_BUSY_WORKER = (0.6, 1.3)
# Each extra thread adding less than this share of a core is poor scaling.
POOR_EFFICIENCY = 0.35
# We are sure of it when even the interval's upper end is below this.
FAIR_EFFICIENCY = 0.6
# Helpers that may sleep, and still run for more of their time than this, have work to do.
IDLE_HELPERS = 0.45
# A thread that sleeps this often gets under half a millisecond of work at a time.
RESTLESS_PER_S = 2000
# If more threads gain this much, the work could be split after all.
SPLITS_FROM = 1.3
# What a profiled operator takes with next to nothing to compute, such as a 16×48 `addmm`.
CALL_S = 1e-5
# Beside an operator of a hundred times that, the cost of calling it cannot matter.
LARGEST_TINY_S = 100 * CALL_S


@dataclass(frozen=True)
class PoorScaling(Evidence):
    threads: int
    speedup: Estimate

    def wording(self) -> Wording:
        return Wording(
            "Its operations are too small to share among threads.",
            f"{self.threads} threads run it {self.speedup} as fast as one, so little of each step "
            "is large enough to split, or plain Python runs between the operations.",
            "Use larger batches, or one process for each core with one thread in each.",
            SLEEP_TEST,
        )


@dataclass(frozen=True)
class TinyOperators(Evidence):
    typical_s: float
    share: float
    between: float

    def wording(self) -> Wording:
        return Wording(
            "Its operations are too small to share among threads.",
            f"A typical one takes {phrases.duration(self.typical_s)}. They take {self.share:.0%} "
            f"of the time, and Python and autograd between them {self.between:.0%}.",
            "Use larger batches, or layers that take a whole sequence at once.",
        )


@dataclass(frozen=True)
class OneThread(Evidence):
    busy: float
    usable: float
    has_pools: bool
    may_be_capped: bool
    is_gil_ruled_out: bool

    def wording(self) -> Wording:
        work = "plain Python or operations too small to split" if self.has_pools else "serial code"
        evidence = f"{self.busy:.2f} of {self.usable:g} cores are busy with {work}"
        if self.is_gil_ruled_out:
            evidence += ", and no thread waits for the GIL"
        remedy = (
            "Split the work among processes, one for each core, or hand it to torch or NumPy in "
            "large batches."
        )
        if self.may_be_capped:
            remedy += " If it calls set_num_threads(1), remove that first."
        return Wording(
            "It runs on one thread, and one thread can fill only one core.",
            f"{evidence}.",
            remedy,
            "offered {change}, it kept {busy:.2f} cores busy, at {ratio} the speed",
        )


def suspect(facts: Facts) -> Suspicion | None:
    return _by_counters(facts) or _tiny_operators(facts)


def _by_counters(facts: Facts) -> Suspicion | None:
    runs = facts.lone_worker_runs
    least, most = ONE_BUSY_WORKER
    if facts.cores < 2 or facts.today.workers > 1 or runs is None or not least <= runs < most:
        return None
    if facts.may_be_held_back or facts.may_wait_unseen_for_gil:
        return None
    return _one_thread(facts) if facts.is_on_one_thread else _poor_scaling(facts)


def _tiny_operators(facts: Facts) -> Suspicion | None:
    """Too much of the time lies between them, which needs no serial run to see."""
    time = facts.time
    operators, share = time.inspection.operators, time.operator_share()
    if not (operators and time.has_model) or share >= NEEDED_SHARE:
        return None
    is_most = time.whole.phase(*MODELS_PHASES).share >= NEEDED_SHARE
    is_mostly_between = time.between_operators >= max(share, LEAST_WASTE)
    if not (is_most or is_mostly_between):
        return None
    each_s, shares = [one.each_s for one in operators], [one.share for one in operators]
    evidence = TinyOperators(statistics.fmean(each_s, shares), share, time.between_operators)
    if evidence.typical_s > LARGEST_TINY_S:
        return None
    ceiling = _ceiling(facts) if is_mostly_between else None
    return Suspicion(evidence, lost=1 - share, ceiling=ceiling, place=_hot_line(facts))


def _poor_scaling(facts: Facts) -> Suspicion | None:
    threads = min(max(facts.pool_sizes, default=round(facts.busy)), facts.cores)
    helpers, speedup = threads - 1, facts.speedup
    if speedup is None or helpers < 1 or speedup.value >= 1 + POOR_EFFICIENCY * helpers:
        return None
    is_sure = speedup.below(1 + FAIR_EFFICIENCY * helpers)
    if speedup.is_useless and not is_sure:
        return None

    def judge(probe: Outcome) -> bool | None:
        # Told to sleep when idle, the helpers of small ops mostly sleep, or are woken without end.
        # Helpers that do neither have plenty of work, and it is the hardware that does not scale.
        helpers_work = (probe.own.cores_busy - 1) / helpers
        wakes_per_s = probe.own.typical(lambda side: side.counters.wakes_per_s)
        if helpers_work > IDLE_HELPERS:
            if wakes_per_s is None:
                return None
            if wakes_per_s / threads < RESTLESS_PER_S:
                return False
        return True if is_sure else None

    line = _hot_line(facts)
    return Suspicion(
        PoorScaling(threads, speedup),
        ceiling=_ceiling(facts),
        lost=max(0.0, 1 - speedup.value / threads),
        place=line,
        covers=[line.key] if line else (),
        probe=without_spinning(facts),
        judge=judge,
    )


def _one_thread(facts: Facts) -> Suspicion:
    evidence = OneThread(
        facts.busy,
        facts.machine.usable,
        facts.has_pools,
        may_be_capped=facts.has_pools and not facts.pool_sizes,
        is_gil_ruled_out=facts.gil_waiters is not None,
    )
    line = _hot_line(facts)
    return Suspicion(
        evidence,
        lost=1 - 1 / facts.cores,
        ceiling=_ceiling(facts),
        place=line,
        covers=[line.key] if line else (),
        probe=with_threads(facts, facts.cores),
        judge=_if_more_threads_gain_nothing,
    )


def _ceiling(facts: Facts) -> float | None:
    """Larger operations spare the calls and the time between them, or what a batch was seen to."""
    time = facts.time
    operators = time.inspection.operators if time.has_model else []
    calling = sum(one.share * CALL_S / max(CALL_S, one.each_s) for one in operators)
    batch_gain = max((model.batch_gain or 1 for model in time.sightings.models), default=1)
    by_batching = time.in_model.share * (1 - 1 / batch_gain)
    spared = max(time.between_operators + calling, by_batching)
    return ceiling_of(spared) if spared >= LEAST_WASTE else None


def _hot_line(facts: Facts) -> Frame | None:
    """In a model, only a loop in `forward` makes operations smaller than they need be."""
    if not facts.time.has_model:
        return facts.time.whole.line
    forward = facts.time.whole.phase("forward")
    in_own = forward.where(lambda stack: stack.line and stack.line.function == "forward")
    looping = in_own.where(lambda stack: stack.own[-1].in_loop)
    return looping.line if 2 * looping.share > forward.share else None


def _if_more_threads_gain_nothing(probe: Outcome) -> bool | None:
    if not took_effect(probe):
        return None
    if probe.ratio.value > SPLITS_FROM:
        return False
    return True if probe.ratio.below(SPLITS_FROM) else None
