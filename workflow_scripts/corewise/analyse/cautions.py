"""What may have spoilt a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from corewise.analyse.facts import of_default
from corewise.analyse.lucky_launches import gain_over_lucky
from corewise.analyse.objections import objection
from corewise.analyse.ranking import proven, winner
from corewise.analyse.study import Outcome, Study
from corewise.analyse.whole_job import WholeJob
from corewise.records.machine import Machine
from corewise.records.rounds import UNLIKE
from corewise.records.steps import Cycle

# The half-width of an interval from which a speedup says little.
NOISY = 1.25
# Daemons and the workflow itself stay under both of these.
DISTURBED_CORES = 0.2
DISTURBED_SHARE = 0.05
# Past this share of `stop_after`, a start that is a little slower leaves no steps at all.
START_UP_SHARE = 0.75


class Concern(Enum):
    DISTURBED = auto()
    NOISY = auto()
    LUCKY_LAUNCHES = auto()
    UNPAIRED = auto()
    CLASHES = auto()
    OVERRULED = auto()
    PAUSE_LEFT_OUT = auto()
    ONLY_BURSTS = auto()
    MOSTLY_START_UP = auto()
    UNSHARDED = auto()
    WENT_ON_OFFLINE = auto()
    GIL_BACK_ON = auto()
    UNREAD_COUNTERS = auto()
    UNLIKE_OUTPUT = auto()
    RANDOM_OUTPUT = auto()


@dataclass(frozen=True)
class Caution:
    concern: Concern
    outcomes: Sequence[Outcome] = ()
    counters: Sequence[str] = ()
    cycle: Cycle | None = None
    gain: float | None = None


def disturbance(outcome: Outcome) -> float:
    """The cores that other programs and the hypervisor took while it was measured."""
    sides = [*outcome.own.records, *outcome.baseline.records]
    taken_s = sum((side.counters.foreign_s or 0) + (side.counters.steal_s or 0) for side in sides)
    watched_s = sum(side.counters.window_s for side in sides)
    return taken_s / watched_s if watched_s else 0.0  # a rehearsal may end within its first turn


def is_disturbed(outcome: Outcome, machine: Machine) -> bool:
    return disturbance(outcome) > max(DISTURBED_CORES, DISTURBED_SHARE * machine.cpus)


def cautions(study: Study) -> list[Caution]:
    checks: dict[Concern, Callable[[Outcome], bool]] = {
        Concern.DISTURBED: lambda outcome: is_disturbed(outcome, study.machine),
        Concern.NOISY: lambda outcome: _is_noisy(outcome, study),
        Concern.UNPAIRED: lambda outcome: _is_short_of_memory(outcome, study),
        Concern.CLASHES: lambda outcome: any(each.clashed for each in outcome.rounds),
        Concern.OVERRULED: lambda outcome: bool(overruled(outcome)),
        Concern.MOSTLY_START_UP: lambda outcome: _is_mostly_start_up(outcome, study),
        Concern.UNSHARDED: lambda outcome: any(side.unsharded for side in outcome.own.records),
        Concern.WENT_ON_OFFLINE: lambda outcome: bool(refused(outcome)),
        Concern.GIL_BACK_ON: _has_gil_back_on,
    }
    found = []
    for concern, applies in checks.items():
        if outcomes := [outcome for outcome in study.outcomes if outcome.ok and applies(outcome)]:
            found.append(Caution(concern, outcomes))
    found += _about_pauses(study)
    found += _about_luck(study)
    if (facts := of_default(study)) and facts.unread:
        found.append(Caution(Concern.UNREAD_COUNTERS, counters=facts.unread))
    error = (study.default.output_error if study.default else None) or 0
    if error >= UNLIKE:
        found.append(Caution(Concern.UNLIKE_OUTPUT))
    elif study.default and study.default.differs:
        found.append(Caution(Concern.RANDOM_OUTPUT))
    return found


def overruled(outcome: Outcome) -> set[str]:
    return {name for side in outcome.own.records for name in side.overruled}


def refused(outcome: Outcome) -> set[str]:
    return {address for side in outcome.own.records for address in side.refused}


def _about_pauses(study: Study) -> list[Caution]:
    cycle = study.steps.cycle if study.steps else None
    if cycle and not (cycle.steps or WholeJob(study).is_mapped):
        return [Caution(Concern.PAUSE_LEFT_OUT, cycle=cycle)]
    is_unsteady = any(final.order.cycle_steps for final in study.stage("confirm"))
    short = [outcome for outcome in study.cells if outcome.ok and not outcome.order.cycle_steps]
    return [Caution(Concern.ONLY_BURSTS, short)] if is_unsteady and short else []


def _about_luck(study: Study) -> list[Caution]:
    chosen = winner(proven(study), study.work)
    gain = gain_over_lucky(study, chosen) if chosen else None
    if chosen and gain and NOISY * gain < chosen.ratio.value:
        return [Caution(Concern.LUCKY_LAUNCHES, [chosen], gain=gain)]
    return []


def _is_short_of_memory(outcome: Outcome, study: Study) -> bool:
    is_apart = any(not (each.paired or each.clashed) for each in outcome.rounds)
    return is_apart and not study.target.runs_apart


def _is_mostly_start_up(outcome: Outcome, study: Study) -> bool:
    stop_after = study.work.stop_after
    return bool(stop_after and (outcome.startup_s or 0) > START_UP_SHARE * stop_after)


def _is_noisy(outcome: Outcome, study: Study) -> bool:
    """Only of what the answer rests on. A script's answer opens with its interval."""
    ratio, default = outcome.ratio, study.default
    if (ratio.high or 0) <= NOISY * ratio.value or outcome.rehearsals:
        return False
    finals = [final for final in study.stage("confirm") if final.ok]
    if chosen := winner(proven(study), study.work):
        return outcome is chosen
    if outcome.order.stage != "matrix":
        return outcome.order.stage == "confirm"
    if objection(outcome, study.target) or any(final.cell == outcome.cell for final in finals):
        return False
    return default is None or not ratio.below(default.ratio.value)


def _has_gil_back_on(outcome: Outcome) -> bool:
    seen = outcome.own.read_back
    return bool(seen.free_threaded and seen.gil)
