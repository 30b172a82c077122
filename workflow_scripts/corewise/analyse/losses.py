"""How far training got, by its loss."""

import math
import statistics
from typing import NamedTuple

from corewise.analyse.study import Outcome, SideSummary
from corewise.records.rounds import SideRecord


class Losses(NamedTuple):
    own: float
    baseline: float


def loss_curve(side: SideRecord) -> list[tuple[float, float]]:
    """Loss against seconds of training; untimed steps count at the timed rate."""
    step_s = side.wall_s / sum(turn.steps for turn in side.turns)
    return [(t.trained_steps * step_s, t.loss) for t in side.turns if t.loss is not None]


def losses_in_equal_time(outcome: Outcome) -> Losses | None:
    """Over the second half of the time that both sides trained."""
    own_losses, baseline_losses = [], []
    for own, baseline in zip(outcome.own.records, outcome.baseline.records, strict=True):
        own_curve, baseline_curve = loss_curve(own), loss_curve(baseline)
        if not baseline_curve:
            return None
        baseline_end_s, last_loss = baseline_curve[-1]
        if not own_curve:  # it diverged
            return Losses(math.inf, last_loss)
        own_end_s, _ = own_curve[-1]
        end_s = min(own_end_s, baseline_end_s)
        own_losses.append(_late_loss(own_curve, end_s))
        baseline_losses.append(_late_loss(baseline_curve, end_s))
    return Losses(statistics.fmean(own_losses), statistics.fmean(baseline_losses))


def lost_its_loss(side: SideSummary) -> bool:
    """A turn of training has no loss only if that was not a finite number."""
    return any(turn.loss is None for record in side.records for turn in record.turns)


def _late_loss(curve: list[tuple[float, float]], end_s: float) -> float:
    late = [loss for at_s, loss in curve if end_s / 2 <= at_s <= end_s]
    _, first_loss = curve[0]
    return statistics.fmean(late) if late else first_loss
