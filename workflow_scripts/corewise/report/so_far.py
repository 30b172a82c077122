"""What the progress line says during a search."""

from collections.abc import Sequence

from corewise.analyse import ranking
from corewise.analyse.objections import objection
from corewise.analyse.study import Study
from corewise.records.cells import Cell
from corewise.records.orders import Order
from corewise.report import words
from corewise.tune import forecast
from corewise.tune.budget import Budget


def seconds_left(study: Study, step: Sequence[Order]) -> float:
    """Of a search that is in the step with these orders."""
    target, cores = study.target, study.machine.usable
    had = {outcome.order.id: outcome.order.rounds for outcome in (*study.outcomes, *study.aside)}
    step_s = 0.0
    for number in range(1, 1 + max(order.rounds for order in step)):
        due = [order for order in step if had.get(order.id, 0) < number <= order.rounds]
        for heat in [due] if due and due[0].shares_a_baseline else [[order] for order in due]:
            step_s += forecast.heat_s(target, heat, cores)
    if study.default is None or step[0].is_comparison:
        return step_s
    spent_s = study.work.goal.budget_s - Budget(study).left_s + step_s
    matrix = [outcome.order for outcome in study.stage("matrix")]
    return step_s + forecast.later_s(target, matrix, step[0].step, cores, spent_s)


def best(studies: Sequence[Study]) -> str:
    """The largest gain over today in sight. It is a first look, and no promise."""
    gains = [(gain, cell, study) for study in studies for cell, gain in _gains(study).items()]
    if not gains:
        return ""
    gain, cell, study = max(gains, key=lambda found: found[0])
    if gain < ranking.WORTH_A_CHANGE:
        return "no gain so far"
    where = f"{words.title(study.work)}, " if len(studies) > 1 else ""
    return words.printable(
        f"best so far about {gain:.1f}× ({where}{words.describe(cell, study.target)})"
    )


def _gains(study: Study) -> dict[Cell, float]:
    work = study.work
    finals = [o for o in study.stage("confirm") if o.ok and not objection(o, study.target)]
    if finals:
        return {outcome.cell: ranking.score(outcome, work).value for outcome in finals}
    if study.stage("screen"):
        exact = [o for o in study.stage("screen") if o.ok and not objection(o, study.target)]
        return {outcome.cell: outcome.ratio.value for outcome in exact}
    first = ranking.leader(ranking.candidates(study), work)
    if first is None or study.default is None:
        return {}
    return {first.cell: first.score.value / ranking.score(study.default, work).value}
