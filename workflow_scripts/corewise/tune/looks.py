"""How many rounds an interval gets when there is a margin to reach.

They stop on its width, and only at planned looks: never because it has come to exclude 1.
"""

import math

from corewise.analyse.intervals import Estimate
from corewise.analyse.ranking import score
from corewise.analyse.study import Outcome
from corewise.records.orders import LOOKS
from corewise.records.work import USUAL_MARGIN, Work

# Up to this many rounds, only the width counts. Beyond, one interval may take this long in all.
ALWAYS_AFFORDED = 9
MOST_S = 45.0
# The same for a tuner without a `margin`, whose answer is due in about a minute.
ALWAYS_WHEN_TUNING = 6
MOST_TUNING_S = 30.0
# A tuner's user wants the answer more than its decimals. Unless `margin` is set, it settles for
# half of a small gain, up to 10%, and for 15% of a large gain's logarithm, which is 21% at 4×.
SHARE_OF_SMALL_GAIN = 0.5
WIDEST_FOR_SMALL_GAIN = 0.1
SHARE_OF_LARGE_GAIN = 0.15


def margin_for(work: Work, gain: Estimate) -> float:
    if work.margin is not None:
        return work.margin
    if work.goal.tune:
        size = math.log(gain.value)
        if_small = min(WIDEST_FOR_SMALL_GAIN, SHARE_OF_SMALL_GAIN * size)
        return max(USUAL_MARGIN, if_small, SHARE_OF_LARGE_GAIN * size)
    return USUAL_MARGIN


def look_after(rounds: int) -> int | None:
    return next((count for count in LOOKS if count > rounds), None)


def next_look(outcome: Outcome, work: Work, rivals_s: float = 0.0) -> int | None:
    """The rounds that it should have in all; None if it has enough. Its rivals' time counts too."""
    if not outcome.ok or not outcome.order.has_looks:
        return None
    estimate = score(outcome, work)
    look = look_after(outcome.order.rounds)
    if look is None or estimate.is_within(margin_for(work, estimate)):
        return None
    round_s = outcome.elapsed_s / len(outcome.rounds)
    is_in_a_hurry = work.goal.tune and work.margin is None
    always, most_s = (
        (ALWAYS_WHEN_TUNING, MOST_TUNING_S) if is_in_a_hurry else (ALWAYS_AFFORDED, MOST_S)
    )
    return look if look <= always or rivals_s + look * round_s <= most_s else None
