"""Which cells go on to rounds against today's run."""

from collections.abc import Sequence
from dataclasses import replace

from corewise.analyse.effort import needs_code
from corewise.analyse.intervals import EXACTLY_ONE
from corewise.analyse.objections import objection
from corewise.analyse.ranking import WORTH_A_CHANGE, Candidate, candidates, leader, score
from corewise.analyse.study import Outcome, Study
from corewise.plan.cells import layout_of, with_settings
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.settings import SETTINGS

# Short turns understate processes by up to 14%, so one this close gets long turns too.
PROCESS_MARGIN = 0.85
# What another thread count gains can swing by this much from one minute to the next.
THREADS_MARGIN = 0.85


def finalists(study: Study) -> list[Cell]:
    """The leader; the best by variables alone; close rivals with today's threads, and processes."""
    field = candidates(study)
    first = leader(field, study.work)
    if first is None or study.default is None:
        return []
    first = _after_duels(study, first)
    bar = WORTH_A_CHANGE * score(study.default, study.work).value
    chosen = [
        first.cell,
        _by_variables(study, first, field, bar),
        _with_todays_threads(study, study.default, first, field, bar),
        _with_processes(study, first, field),
    ]
    return list(dict.fromkeys(cell for cell in chosen if cell is not None))


def expected_gain(study: Study) -> float:
    """The leader over `default`, by their rounds against serial, luck and all."""
    first = leader(candidates(study), study.work)
    if first is None or study.default is None:
        return 1.0
    return first.score.value / score(study.default, study.work).value


def _after_duels(study: Study, first: Candidate) -> Candidate:
    field = [replace(first, score=EXACTLY_ONE)]
    for duel in study.duels:
        if duel.order.leader == first.cell and duel.ok and not objection(duel, study.target):
            field.append(Candidate.of(duel, study.work))
    winner = leader(field, study.work) or first
    return replace(first, cell=winner.cell, score=first.score.times(winner.score))


def _best(study: Study, field: Sequence[Candidate]) -> Cell | None:
    found = leader(field, study.work)
    return found.cell if found else None


def _by_variables(
    study: Study, first: Candidate, field: Sequence[Candidate], bar: float
) -> Cell | None:
    target, work = study.target, study.work
    if first.score.value <= bar or not needs_code(target, first.cell, first.outcome):
        return None
    plain = [c for c in field if c.score.value > bar and not needs_code(target, c.cell, c.outcome)]
    if found := _best(study, plain):
        return found
    own = first.cell.settings.items()
    variables = {name: value for name, value in own if not SETTINGS[name].needs_code}
    on_today = with_settings(work.default, **variables)
    return on_today if on_today != work.default and MODES[work.today.mode].counts else None


def _with_todays_threads(
    study: Study, default: Outcome, first: Candidate, field: Sequence[Candidate], bar: float
) -> Cell | None:
    """Its rounds against `default` are the least noisy, so a small gain can still be proven."""
    work = study.work

    def keeps_threads(candidate: Candidate) -> bool:
        if candidate.outcome is None:
            return False
        own, today = layout_of(candidate.cell, work.today), layout_of(work.default, work.today)
        pools = candidate.outcome.own.read_back.pools
        return own.workers == today.workers and pools == default.own.read_back.pools

    if not work.goal.tune or keeps_threads(first):
        return None
    close = max(bar, THREADS_MARGIN * first.score.value)
    return _best(study, [c for c in field if c.score.value > close and keeps_threads(c)])


def _with_processes(study: Study, first: Candidate, field: Sequence[Candidate]) -> Cell | None:
    if MODES[first.cell.mode].has_processes:
        return None
    close = PROCESS_MARGIN * first.score.value
    rivals = [c for c in field if MODES[c.cell.mode].has_processes and c.score.value >= close]
    return _best(study, rivals)
