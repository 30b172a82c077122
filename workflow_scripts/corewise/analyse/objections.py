"""Why a cell that ran may not be recommended."""

from typing import NamedTuple

from corewise.analyse.losses import losses_in_equal_time, lost_its_loss
from corewise.analyse.study import Outcome, SideSummary
from corewise.changes import SETTINGS, is_other_work
from corewise.measure.target import Target
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.records.rounds import UNLIKE
from corewise.records.work import Goal

# Two launches of the same training differ by a few percent in loss.
LOSS_MARGIN = 0.05
# From an error of ten times the output's size, a percentage says nothing more.
ENTIRELY = 10


class Objection(NamedTuple):
    reason: str
    """A clause, to follow "but" or "since"."""
    can_be_allowed: bool = False


def objection(outcome: Outcome, target: Target) -> Objection | None:
    if is_other_work(outcome.cell.settings):
        return Objection("another batch size is other work")
    if MODES[outcome.cell.mode].counts == "workers" and not target.workers_share_work:
        return Objection("copies of a command repeat its work")
    if any(record.unsharded for record in outcome.own.records):
        return Objection("its workers all read the same data")
    goal = target.work.goal
    return _to_results(outcome, goal) or _to_cost(outcome.own, goal)


def lossy_parts(cell: Cell) -> set[str]:
    """Its mode and settings that change the results by design."""
    lossy = {name for name in cell.settings if SETTINGS[name].changes_results}
    return lossy | {cell.mode} if MODES[cell.mode].changes_results else lossy


def splits_state(outcome: Outcome) -> bool:
    """Whether its steps hand something on to each other, of which each process has its own."""
    has_copies = MODES[outcome.cell.mode].engine == "processes" and outcome.cell.threads > 1
    return has_copies and outcome.rounds[0].keeps_state


def _to_results(outcome: Outcome, goal: Goal) -> Objection | None:
    cell, error = outcome.cell, outcome.output_error
    if (error or 0) >= UNLIKE:
        return Objection("its output is NaN or has another shape, which `allow` cannot accept")
    if lost_its_loss(outcome.own) and not lost_its_loss(outcome.baseline):
        return Objection("its loss becomes NaN or infinite, which `allow` cannot accept")
    is_lossy_mode = MODES[cell.mode].changes_results
    if not_allowed := lossy_parts(cell).difference(goal.allow):
        return _unless_allowed(", ".join(sorted(not_allowed)), error)
    is_excused = any(name in goal.allow for name in (cell.mode, *cell.settings))
    if outcome.differs and not is_excused:
        in_code = [name for name in cell.settings if not SETTINGS[name].from_outside]
        suspect = in_code[0] if in_code and MODES[cell.mode].counts != "workers" else cell.mode
        return _unless_allowed(suspect, error)
    # A screen records no results, and leaves them to the final rounds.
    may_differ = (outcome.differs or lossy_parts(cell)) and outcome.order.stage != "screen"
    if may_differ and goal.max_error is not None:
        if error is None:
            return Objection("its results could not be compared, so it may be above max_error")
        if error > goal.max_error:
            return Objection(f"it changes the results{_by(error)}, above max_error")
    own, before = outcome.own.score, outcome.baseline.score
    if own is not None and before is not None and before - own > goal.max_score_drop * abs(before):
        return Objection(
            f"its score falls from {before:.4g} to {own:.4g}, by more than max_score_drop"
        )
    losses = losses_in_equal_time(outcome) if is_lossy_mode else None
    if losses and losses.own - losses.baseline > LOSS_MARGIN * abs(losses.baseline):
        return Objection(
            f"in equal time its loss is {losses.own:.3g}, against {losses.baseline:.3g}"
        )
    return None


def _unless_allowed(names: str, error: float | None) -> Objection:
    return Objection(f"it changes the results{_by(error)}; `allow: [{names}]` accepts that", True)


def _by(error: float | None) -> str:
    if error is None:
        return ""
    return f" by {error:.2%}" if error < ENTIRELY else " entirely"


def _to_cost(own: SideSummary, goal: Goal) -> Objection | None:
    if goal.max_memory_mb:
        if own.memory_mb is None:
            return Objection("its memory cannot be read here, so it may be above max_memory_mb")
        if own.memory_mb > goal.max_memory_mb:
            return Objection(f"it needs {own.memory_mb:,.0f} MiB, above max_memory_mb")
    # With too few samples for a p95, the slowest step is the safe stand-in.
    slow_s = own.latency_p95_s or own.latencies_s[-1]
    if goal.max_latency_p95_s and slow_s > goal.max_latency_p95_s:
        return Objection(f"its slow steps take {slow_s:.3g} s, above max_latency_p95_s")
    return None
