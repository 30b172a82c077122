"""Whether short rounds hold for the real job, where no rehearsal can tell."""

import statistics

from corewise.analyse.study import Outcome, Study

# A cold disk can make a first run take three times as long as the next.
IDLE_FACTOR = 4.0
LEAST_FIRST_RUN_S = 1.0
# One round of long turns is seldom further than this from the truth, on a noisy machine too.
LONG_ROUND_NOISE = 1.25
# A core that drops to half its speed lifts the mean step by less than this over the median.
HEAVY_STEPS_FROM = 1.5


def idle_runs(study: Study) -> tuple[float, float] | None:
    """With real writes, later runs of a command may resume from the first, and so do less.

    If they seem to, this gives the seconds of the first and of a later one.
    """
    work = study.work
    if work.private or study.target.unit != "runs":
        return None
    runs = sorted(
        (turn.started_at, turn.wall_s, cell)
        for o in study.outcomes
        for cell, side in ((o.cell, o.own), (o.order.baseline(work), o.baseline))
        for record in side.records
        for turn in record.turns
    )
    if work.profile.step_s:
        runs.insert(0, (0.0, work.profile.step_s, work.default))
    if not runs:
        return None
    _, first_s, first_cell = runs[0]
    later = [wall_s for _, wall_s, cell in runs[1:] if cell == first_cell]
    if not later or first_s < max(LEAST_FIRST_RUN_S, IDLE_FACTOR * statistics.median(later)):
        return None
    return first_s, statistics.median(later)


def long_round(study: Study, winner: Outcome) -> Outcome | None:
    """The winner's run with no rest, unless its final rounds have since been such runs too."""
    found = next((one for one in study.aside if one.order.stage == "endurance"), None)
    return None if winner.order.cycle_steps else found


def disagrees(long: Outcome, winner: Outcome) -> bool:
    if not (long.ok and long.baseline.records):
        return False
    short, ratio = winner.ratio, long.ratio.value
    is_far = max(short.value / ratio, ratio / short.value) > LONG_ROUND_NOISE
    # Where both sides have met a rare heavy step, the ratio may agree by chance.
    sides = (long.own, winner.own), (long.baseline, winner.baseline)
    has_heavy_steps = any(one.skew > HEAVY_STEPS_FROM * brief.skew for one, brief in sides)
    return has_heavy_steps or (is_far and (short.above(ratio) or short.below(ratio)))
