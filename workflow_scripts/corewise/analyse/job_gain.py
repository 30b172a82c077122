"""What a change gains for the whole job. It is pure.

The final rounds time the steps and the start-up side by side, and so know those best. The rest of
the job, such as validation and saving, is known only from rehearsals, which run one at a time.
"""

import math
import statistics
from collections.abc import Collection, Sequence

from corewise.analyse.intervals import Estimate
from corewise.records.orders import LEAST_USEFUL_ROUNDS
from corewise.records.rehearsal import FORWARD, START_UP, THE_REST, TRAINING, Rehearsal

# Two timings of the same few seconds of work, one after the other, differ by less than this
# factor 19 times in 20. From three pairs on, their own spread counts if it is wider.
UNPAIRED_NOISE = 1.25


def timed_parts(original: Rehearsal, has_cycles: bool) -> set[str]:
    """The keys of the parts that the final rounds have timed."""
    loops = [part for part in original.parts if part.key not in (START_UP, THE_REST)]
    if has_cycles:
        return {part.key for part in loops}
    if any(part.name == TRAINING for part in loops):
        return {part.key for part in loops if part.name in (TRAINING, FORWARD)}
    return {part.key for part in sorted(loops, key=lambda part: -part.count)[:1]}


def job_gain(
    before: Sequence[Rehearsal],
    after: Sequence[Rehearsal],
    timed: Collection[str],
    step_gain: Estimate,
    startup_gain: Estimate,
    once_s: float = 0.0,
) -> Estimate:
    """`once_s` is what the change takes to compile or export before its cache is filled."""
    every = {part.key for one in (*before, *after) for part in one.parts}

    def rehearsed(keys: Collection[str]) -> tuple[float, Estimate]:
        """Their seconds before, and their gain by the rehearsals alone."""
        was, now = ([_seconds(one, keys) for one in runs] for runs in (before, after))
        value = statistics.fmean(was) / statistics.fmean(now)
        factor = UNPAIRED_NOISE ** math.sqrt((1 / len(was) + 1 / len(now)) / 2)
        if min(len(was), len(now)) >= LEAST_USEFUL_ROUNDS:
            spread = Estimate.of([one / other for one, other in zip(was, now, strict=False)])
            factor = max(factor, math.exp(spread.half_width))
        return statistics.fmean(was), Estimate(value, value / factor, value * factor)

    steps_s, later_gain = rehearsed(timed)
    # The rounds see only the first steps. A gain that does not last shows in the rehearsals.
    # Those are too noisy to raise it: one disturbed run of the original would look like a gain.
    lasts = not step_gain.beats(later_gain)
    parts = [
        (rehearsed([START_UP])[0], startup_gain),
        (steps_s, step_gain if lasts else later_gain),
        rehearsed(every - {START_UP, *timed}),
    ]
    after_s = once_s + sum(seconds / gain.value for seconds, gain in parts)
    error_s = math.hypot(*(seconds / gain.value * gain.half_width for seconds, gain in parts))
    value, factor = sum(seconds for seconds, _ in parts) / after_s, math.exp(error_s / after_s)
    return Estimate(value, value / factor, value * factor)


def _seconds(rehearsal: Rehearsal, keys: Collection[str]) -> float:
    """Never zero, so that it can divide."""
    return max(1e-9, sum(part.seconds for part in rehearsal.parts if part.key in keys))
