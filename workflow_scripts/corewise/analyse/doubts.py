"""Why rounds that are no rehearsals may not hold for the real job. Then nothing is recommended."""

import statistics
from dataclasses import dataclass

from corewise.analyse import ranking
from corewise.analyse.objections import splits_state
from corewise.analyse.study import Outcome, Study
from corewise.records.modes import MODES

# A cold disk can make a first run take three times as long as the next.
IDLE_FACTOR = 4.0
LEAST_FIRST_RUN_S = 1.0
# One round of long turns is seldom further than this from the truth, on a noisy machine too.
LONG_ROUND_NOISE = 1.25


@dataclass(frozen=True)
class IdleRuns:
    first_s: float
    later_s: float


@dataclass(frozen=True)
class NotSteady:
    winner: Outcome
    long_round: Outcome


@dataclass(frozen=True)
class FailsLater:
    long_round: Outcome
    reason: str


@dataclass(frozen=True)
class SharedState:
    winner: Outcome
    threaded: Outcome


Doubt = IdleRuns | NotSteady | FailsLater | SharedState


def doubt(study: Study) -> Doubt | None:
    winner, idle = ranking.winner(ranking.proven(study), study.work), idle_runs(study)
    if idle or winner is None:
        return idle
    return _of_long_round(study, winner) or _of_shared_state(study, winner)


def idle_runs(study: Study) -> IdleRuns | None:
    """With real writes, later runs of a command may resume from the first, and so do less."""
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
    return IdleRuns(first_s, statistics.median(later))


def _of_long_round(study: Study, winner: Outcome) -> Doubt | None:
    found = next((one for one in study.aside if one.order.stage == "endurance"), None)
    if found is None or winner.order.cycle_steps:
        return None
    if found.failure:
        return FailsLater(found, found.failure.reason)
    if not found.baseline.records:
        return None
    short, long = winner.ratio, found.ratio.value
    is_far = max(short.value / long, long / short.value) > LONG_ROUND_NOISE
    return NotSteady(winner, found) if is_far and (short.above(long) or short.below(long)) else None


def _of_shared_state(study: Study, winner: Outcome) -> SharedState | None:
    """If threads spoil what the steps hand on to each other, processes would not share it."""
    if not splits_state(winner) or winner.cell.mode in study.work.goal.allow:
        return None
    threaded = (
        o for o in study.cells if o.ok and MODES[o.cell.mode].engine in ("threads", "tasks")
    )
    spoilt = next((o for o in threaded if o.differs), None)
    return SharedState(winner, spoilt) if spoilt else None
