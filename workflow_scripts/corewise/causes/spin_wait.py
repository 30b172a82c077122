"""Idle threads spin, so the CPU looks busier than it is."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts, Thread
from corewise.analyse.probes import without_spinning
from corewise.analyse.study import Outcome
from corewise.analyse.suspicion import SLEEP_TEST, Evidence, Suspicion, Wording

# Beside others that take this share of the CPUs, threads spin because their partners are away.
MOST_FOREIGN = 0.25
# Sharing out the work costs less than both of these.
LEAST_CORES = 0.3
LEAST_SHARE = 0.25
# With less of the machine, it does not explain how busy that looks.
MAIN_SHARE = 0.4
# A spinning thread hardly ever sleeps.
SPINS_UNDER_PER_S = 50
# A main thread that runs less than this is only waiting for the threads that do the work.
LEAST_MAIN = 0.02
# The probe's CPU time for an item, over today's: a clear saving, and none to speak of.
SAVES_UNDER = 0.78
SAVES_NOTHING_OVER = 0.85
# Spinning that buys speed is no waste: the probe must keep most of it, and surely much of it.
LEAST_SPEED = 0.8
SURE_SPEED = 0.6


@dataclass(frozen=True)
class ExtraCpuTime(Evidence):
    busy: float
    useful: float

    def wording(self) -> Wording:
        return _spinning(
            f"It keeps {self.busy:.2f} cores busy for work that takes {self.useful:.2f} on one "
            "thread."
        )


@dataclass(frozen=True)
class BusyHelpers(Evidence):
    helper: float
    main: float

    def wording(self) -> Wording:
        return _spinning(
            f"Its helper threads run {self.helper:.0%} of the time, though the main thread that "
            f"gives them work runs only {self.main:.0%}."
        )


def suspect(facts: Facts) -> Suspicion | None:
    is_crowded = (facts.foreign or 0) > MOST_FOREIGN * facts.cpus
    if not facts.has_pools or facts.may_be_throttled or is_crowded:
        return None
    evidence, wasted = _against_serial(facts) or _from_outside(facts)
    if wasted < max(LEAST_CORES, LEAST_SHARE * facts.busy):
        return None
    return Suspicion(
        evidence,
        lost=0.0,  # it wastes cores, but no time
        is_footnote=wasted < MAIN_SHARE * facts.machine.usable,
        probe=without_spinning(facts),
        judge=_if_it_saves_cpu,
    )


def _against_serial(facts: Facts) -> tuple[Evidence, float] | None:
    if facts.useful is None or facts.serial_busy is None:
        return None
    needed = max(facts.useful, facts.serial_busy * facts.today.workers)
    return ExtraCpuTime(facts.busy, facts.useful), facts.busy - needed


def _from_outside(facts: Facts) -> tuple[Evidence, float]:
    """A pool's helpers only ever work beside the main thread, so they cannot outwork it."""
    main = max((thread.running for thread in facts.threads if thread.is_main), default=0.0)
    helpers = [thread.running for thread in facts.threads if _is_sleepless_helper(thread)]
    wasted = sum(max(0.0, helper - main) for helper in helpers) if main > LEAST_MAIN else 0.0
    return BusyHelpers(max(helpers, default=0.0), main), wasted


def _is_sleepless_helper(thread: Thread) -> bool:
    if thread.is_main or thread.switches_per_s is None:
        return False
    return thread.switches_per_s < SPINS_UNDER_PER_S


def _if_it_saves_cpu(probe: Outcome) -> bool | None:
    cpu_per_item = probe.own.cores_busy / probe.ratio.value / probe.baseline.cores_busy
    if cpu_per_item > SAVES_NOTHING_OVER or probe.ratio.value < LEAST_SPEED:
        return False
    return True if cpu_per_item < SAVES_UNDER and probe.ratio.above(SURE_SPEED) else None


def _spinning(evidence: str) -> Wording:
    return Wording(
        "Idle threads spin while they wait, so the CPU looks busier than it is.",
        evidence,
        "Set OMP_WAIT_POLICY=PASSIVE or use fewer threads; that frees cores for other work.",
        SLEEP_TEST,
    )
