"""Why the rounds may not hold for the real job. While a doubt stands, nothing is recommended."""

import math
from dataclasses import dataclass

from corewise.analyse.intervals import Estimate
from corewise.analyse.long_runs import DRIFT_FROM, Drift, LongRun
from corewise.analyse.objections import splits_state
from corewise.analyse.steadiness import Steadiness
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import is_close
from corewise.analyse.whole_job import WholeJob
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.records.steps import Cycle

# No cache and no compiler makes a step this many times quicker after a second or two.
RUNS_OUT_FROM = 20.0
# The baseline drifts alike if it has this part of the cell's change, in logarithms.
ALIKE_SHARE = 0.6
# What was left out may be this many times slower with the change, as with half the threads.
WORST_SLOWING = 2.0


class Doubt:
    """Each kind holds the figures that show it. `report.doubts` has the words."""


@dataclass(frozen=True)
class IdleRuns(Doubt):
    first_s: float
    later_s: float


@dataclass(frozen=True)
class FailsLater(Doubt):
    cell: Cell
    reason: str


@dataclass(frozen=True)
class RunsOut(Doubt):
    drift: Drift


@dataclass(frozen=True)
class Drifts(Doubt):
    cell: Cell
    drift: Drift


@dataclass(frozen=True)
class Fades(Doubt):
    cell: Cell
    change: float


@dataclass(frozen=True)
class AtOdds(Doubt):
    final: Outcome
    expected: Estimate


@dataclass(frozen=True)
class BeyondCores(Doubt):
    outcome: Outcome
    most: float


@dataclass(frozen=True)
class SharedState(Doubt):
    winner: Outcome
    threaded: Outcome


@dataclass(frozen=True)
class MayReverse(Doubt):
    winner: Outcome
    cycle: Cycle


@dataclass(frozen=True)
class Reverses(Doubt):
    winner: Outcome
    over_an_epoch: float


def doubt(study: Study) -> Doubt | None:
    seen = Steadiness(study)
    if idle := seen.idle_runs:
        return IdleRuns(*idle)
    if WholeJob(study).is_mapped:  # its rehearsals have seen all that the signs below guess at
        return None
    if (failed := seen.failed_look) and failed.failure:
        return FailsLater(failed.cell, failed.failure.reason)
    found = suspicion(seen)
    if found and not _is_settled(found, seen):
        return found
    if beyond := seen.beyond_cores:
        return BeyondCores(*beyond)
    return _of_shared_state(seen) or _of_what_was_left_out(seen)


def suspicion(seen: Steadiness) -> Doubt | None:
    """What the short turns and the first long run suggest."""
    look = seen.first_look
    if look and (drift := seen.drift(look)):
        return RunsOut(drift) if drift.change >= RUNS_OUT_FROM else Drifts(look.cell, drift)
    if look and (change := seen.fading):
        return Fades(look.cell, change)
    odds = None if seen.cycle else seen.at_odds
    return AtOdds(*odds) if odds else None


def _is_settled(found: Doubt, seen: Steadiness) -> bool:
    """By long runs of both sides, in new interpreters."""
    again = seen.second_look
    if again is None or not again.ok:
        return False
    own, baseline = LongRun(again.own.records[0]), LongRun(again.baseline.records[0])
    if drift := own.drift:
        shared = baseline.change_over(drift, own.steps)
        is_alike = shared is not None and math.log(shared, drift.change) >= ALIKE_SHARE
        return is_alike and drift.change < RUNS_OUT_FROM
    final = next((final for final in seen.finals if final.cell == again.cell), None)
    if final is None:
        return True
    gain = own.speed.steps_per_s / baseline.speed.steps_per_s
    if isinstance(found, AtOdds):
        return abs(math.log(gain / final.ratio.value)) < abs(math.log(gain / found.expected.value))
    return DRIFT_FROM * gain > final.ratio.value


def _of_shared_state(seen: Steadiness) -> Doubt | None:
    """If threads spoil what the steps hand on to each other, processes would not share it."""
    winner, study = seen.winner, seen.study
    if winner is None or not splits_state(winner) or winner.cell.mode in study.work.goal.allow:
        return None
    threaded = (
        o for o in study.cells if o.ok and MODES[o.cell.mode].engine in ("threads", "tasks")
    )
    spoilt = next((o for o in threaded if o.differs), None)
    return SharedState(winner, spoilt) if spoilt else None


def _of_what_was_left_out(seen: Steadiness) -> Doubt | None:
    winner, cycle = seen.winner, seen.left_out
    if winner is None:
        return None
    if epoch := seen.whole_epoch:
        gain = epoch.ratio.value
        return Reverses(winner, gain) if gain < 1 and not is_close(gain, 1) else None
    if cycle and (1 - cycle.share) / winner.ratio.value + WORST_SLOWING * cycle.share >= 1:
        return MayReverse(winner, cycle)
    return None
