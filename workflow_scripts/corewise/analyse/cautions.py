"""What may have spoilt a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from corewise.analyse.facts import of_default
from corewise.analyse.objections import TOLERANCE, objection
from corewise.analyse.ranking import proven, winner
from corewise.analyse.study import Outcome, Study
from corewise.records.rounds import UNLIKE

# The half-width of an interval from which a speedup says little.
NOISY = 1.25
# Daemons and the workflow itself stay under both of these.
DISTURBED_CORES = 0.2
DISTURBED_SHARE = 0.05


class Concern(Enum):
    DISTURBED = auto()
    NOISY = auto()
    UNPAIRED = auto()
    UNSHARDED = auto()
    DOWNLOADS_AGAIN = auto()
    GIL_BACK_ON = auto()
    UNREAD_COUNTERS = auto()
    UNLIKE_OUTPUT = auto()
    RANDOM_OUTPUT = auto()


@dataclass(frozen=True)
class Caution:
    concern: Concern
    outcomes: Sequence[Outcome] = ()
    counters: Sequence[str] = ()


def disturbance(outcome: Outcome) -> float:
    """The cores that other programs and the hypervisor took while it was measured."""
    sides = [*outcome.own.records, *outcome.baseline.records]
    taken_s = sum((side.counters.foreign_s or 0) + (side.counters.steal_s or 0) for side in sides)
    return taken_s / sum(side.counters.window_s for side in sides)


def cautions(study: Study) -> list[Caution]:
    most_taken = max(DISTURBED_CORES, DISTURBED_SHARE * study.machine.cpus)
    checks: dict[Concern, Callable[[Outcome], bool]] = {
        Concern.DISTURBED: lambda outcome: disturbance(outcome) > most_taken,
        Concern.NOISY: lambda outcome: _is_noisy(outcome, study),
        Concern.UNPAIRED: lambda outcome: not all(each.paired for each in outcome.rounds),
        Concern.UNSHARDED: lambda outcome: any(side.unsharded for side in outcome.own.records),
        Concern.DOWNLOADS_AGAIN: _downloads_again,
        Concern.GIL_BACK_ON: _has_gil_back_on,
    }
    found = []
    for concern, applies in checks.items():
        if outcomes := [outcome for outcome in study.outcomes if outcome.ok and applies(outcome)]:
            found.append(Caution(concern, outcomes))
    if (facts := of_default(study)) and facts.unread:
        found.append(Caution(Concern.UNREAD_COUNTERS, counters=facts.unread))
    error = (study.default.output_error if study.default else None) or 0
    if error >= UNLIKE:
        found.append(Caution(Concern.UNLIKE_OUTPUT))
    elif error > TOLERANCE:
        found.append(Caution(Concern.RANDOM_OUTPUT))
    return found


def _is_noisy(outcome: Outcome, study: Study) -> bool:
    """Only of what the answer rests on. The tables show every other interval as it is."""
    ratio, default = outcome.ratio, study.default
    if (ratio.high or 0) <= NOISY * ratio.value:
        return False
    finals = [final for final in study.stage("confirm") if final.ok]
    if chosen := winner(proven(study), study.work):
        return outcome is chosen
    if outcome.order.stage != "matrix":
        return outcome.order.stage == "confirm"
    if objection(outcome, study.target) or any(final.cell == outcome.cell for final in finals):
        return False
    return default is None or not ratio.below(default.ratio.value)


def _downloads_again(outcome: Outcome) -> bool:
    return any(side.downloads_again for side in outcome.own.records)


def _has_gil_back_on(outcome: Outcome) -> bool:
    seen = outcome.own.read_back
    return bool(seen.free_threaded and seen.gil)
