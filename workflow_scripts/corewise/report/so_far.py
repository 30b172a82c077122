"""What the progress line says during a search."""

from collections.abc import Sequence

from corewise.analyse import ranking
from corewise.analyse.objections import objection
from corewise.analyse.study import Study
from corewise.records.cells import Cell
from corewise.records.orders import Order
from corewise.report import script_fix, words
from corewise.tune import forecast


def seconds_left(study: Study, coming: Sequence[Order]) -> float:
    """Of a search that is about to take these orders' rounds."""
    target, cores = study.target, study.machine.usable
    measured = (*study.outcomes, *study.aside)
    had = {outcome.order.id: outcome.order.rounds for outcome in measured}
    coming_s = max(
        (order.rounds - had.get(order.id, 0)) * target.round_seconds(order, cores)
        for order in coming
    )
    matrix = [outcome.order for outcome in study.stage("matrix")]
    spent_s = sum(one.elapsed_s for one in measured if one.order.stage not in ("matrix", "inspect"))
    return max(coming_s, forecast.search_s(target, matrix, cores) - spent_s)


def best(studies: Sequence[Study]) -> str:
    """The largest gain over today in sight. It is a first look, and no promise."""
    gains = [(gain, cell, study) for study in studies for cell, gain in _gains(study).items()]
    if not gains:
        return ""
    gain, cell, study = max(gains, key=lambda found: found[0])
    if gain < ranking.WORTH_A_CHANGE:
        return "no gain so far"
    where = f"{words.title(study.work)}, " if len(studies) > 1 else ""
    changes = " + ".join(script_fix.names(study, cell)) if study.stage("screen") else ""
    way = changes or words.describe(cell, study.target)
    return words.printable(f"best so far about {gain:.1f}× ({where}{way})")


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
