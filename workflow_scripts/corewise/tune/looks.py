"""How many rounds the matrix's cells and a comparison get, where there is a margin to reach.

They stop only at planned looks, and a cell never because its interval has come to exclude 1.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from corewise.analyse.intervals import Estimate
from corewise.analyse.ranking import score
from corewise.analyse.study import Outcome, Study
from corewise.analyse.verdicts import UNDECIDED, margin_of, verdict
from corewise.records.orders import LOOKS, Order
from corewise.records.work import USUAL_MARGIN, Work

# Up to this many rounds, only the width counts. Beyond, one interval may take this long in all.
ALWAYS_AFFORDED = 9
MOST_S = 45.0
# No look is begun that would take a comparison past this; nobody waits longer for a check.
MOST_COMPARING_S = 600.0
# A tuner's user wants the answer more than its decimals. Unless `margin` is set, it settles for
# half of a small gain, up to 10%, and for 15% of a large gain's logarithm, which is 21% at 4×.
SHARE_OF_SMALL_GAIN = 0.5
WIDEST_FOR_SMALL_GAIN = 0.1
SHARE_OF_LARGE_GAIN = 0.15


def margin_for(work: Work, gain: Estimate) -> float:
    if work.margin is not None or not work.goal.tune:
        return margin_of(work)
    size = math.log(gain.value)
    if_small = min(WIDEST_FOR_SMALL_GAIN, SHARE_OF_SMALL_GAIN * size)
    return max(USUAL_MARGIN, if_small, SHARE_OF_LARGE_GAIN * size)


def can_afford(rounds: int, in_all_s: float) -> bool:
    return rounds <= ALWAYS_AFFORDED or in_all_s <= MOST_S


def round_seconds(outcomes: Sequence[Outcome]) -> float:
    """For one more round of all these."""
    return sum(one.elapsed_s / len(one.rounds) for one in outcomes)


def next_look(outcome: Outcome, work: Work) -> int | None:
    """The rounds that a cell should have in all; None if it has enough."""
    look = _look_after(outcome)
    if look is None or score(outcome, work).is_within(margin_of(work)):
        return None
    return look if can_afford(look, look * round_seconds([outcome])) else None


def for_the_matrix(study: Study) -> list[Order]:
    looks = {outcome.order: next_look(outcome, study.work) for outcome in study.stage("matrix")}
    return [replace(order, rounds=look) for order, look in looks.items() if look]


def for_a_comparison(study: Study) -> list[Order]:
    """Its next look, for as long as there is no verdict."""
    outcome = study.compared
    if outcome is None or outcome.order.cuts or (look := _look_after(outcome)) is None:
        return []
    is_open = verdict(outcome.ratio, margin_of(study.work)) == UNDECIDED
    has_time = look * round_seconds([outcome]) <= MOST_COMPARING_S
    return [replace(outcome.order, rounds=look)] if is_open and has_time else []


def _look_after(outcome: Outcome) -> int | None:
    later = (count for count in LOOKS if count > outcome.order.rounds)
    return next(later, None) if outcome.ok and outcome.order.has_looks else None
