"""When a slower start has paid off."""

import math

from corewise.analyse.study import Outcome


def payback_steps(extra_startup_s: float, outcome: Outcome) -> int | None:
    """After how many steps a faster cell has made up for starting later than its baseline."""
    if outcome.ratio.value <= 1:
        return None
    step_s = outcome.baseline.items_per_step / outcome.baseline.rate.value
    saved_s = step_s * (1 - 1 / outcome.ratio.value)
    return math.ceil(max(0.0, extra_startup_s) / saved_s)
