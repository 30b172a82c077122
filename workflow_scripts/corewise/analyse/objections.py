"""Why a cell that ran may not be recommended."""

from dataclasses import dataclass
from enum import Enum, auto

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


class Ground(Enum):
    OTHER_WORK = auto()
    REPEATS_WORK = auto()
    SAME_DATA = auto()
    UNLIKE_OUTPUT = auto()
    LOSS_NOT_FINITE = auto()
    CHANGES_RESULTS = auto()
    OVER_ERROR = auto()
    WORSE_SCORE = auto()
    WORSE_LOSS = auto()
    MEMORY_UNKNOWN = auto()
    OVER_MEMORY = auto()
    OVER_LATENCY = auto()


@dataclass(frozen=True)
class Objection:
    ground: Ground
    found: float | None = None
    """The error, the score, the loss, the memory or the latency."""
    baseline: float | None = None
    to_allow: tuple[str, ...] = ()
    """What the user could put under `allow`."""


def objection(outcome: Outcome, target: Target) -> Objection | None:
    if is_other_work(outcome.cell.settings):
        return Objection(Ground.OTHER_WORK)
    if MODES[outcome.cell.mode].counts == "workers" and not target.workers_share_work:
        return Objection(Ground.REPEATS_WORK)
    if any(record.unsharded for record in outcome.own.records):
        return Objection(Ground.SAME_DATA)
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
        return Objection(Ground.UNLIKE_OUTPUT)
    if lost_its_loss(outcome.own) and not lost_its_loss(outcome.baseline):
        return Objection(Ground.LOSS_NOT_FINITE)
    is_lossy_mode = MODES[cell.mode].changes_results
    if not_allowed := lossy_parts(cell).difference(goal.allow):
        return Objection(Ground.CHANGES_RESULTS, error, to_allow=tuple(sorted(not_allowed)))
    is_excused = any(name in goal.allow for name in (cell.mode, *cell.settings))
    if outcome.differs and not is_excused:
        in_code = [name for name in cell.settings if not SETTINGS[name].from_outside]
        suspect = in_code[0] if in_code and MODES[cell.mode].counts != "workers" else cell.mode
        return Objection(Ground.CHANGES_RESULTS, error, to_allow=(suspect,))
    # A screen records no results, and leaves them to the final rounds.
    may_differ = (outcome.differs or lossy_parts(cell)) and outcome.order.stage != "screen"
    if may_differ and goal.max_error is not None and (error is None or error > goal.max_error):
        return Objection(Ground.OVER_ERROR, error)
    own, before = outcome.own.score, outcome.baseline.score
    if own is not None and before is not None and before - own > goal.max_score_drop * abs(before):
        return Objection(Ground.WORSE_SCORE, own, before)
    losses = losses_in_equal_time(outcome) if is_lossy_mode else None
    if losses and losses.own - losses.baseline > LOSS_MARGIN * abs(losses.baseline):
        return Objection(Ground.WORSE_LOSS, losses.own, losses.baseline)
    return None


def _to_cost(own: SideSummary, goal: Goal) -> Objection | None:
    if goal.max_memory_mb:
        if own.memory_mb is None:
            return Objection(Ground.MEMORY_UNKNOWN)
        if own.memory_mb > goal.max_memory_mb:
            return Objection(Ground.OVER_MEMORY, own.memory_mb)
    # With too few samples for a p95, the slowest step is the safe stand-in.
    slow_s = own.latency_p95_s or own.latencies_s[-1]
    if goal.max_latency_p95_s and slow_s > goal.max_latency_p95_s:
        return Objection(Ground.OVER_LATENCY, slow_s)
    return None
