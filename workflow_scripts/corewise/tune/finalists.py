"""Which cells go on to rounds against today's run."""

from collections.abc import Sequence

from corewise.analyse.effort import needs_code
from corewise.analyse.intervals import Estimate
from corewise.analyse.ranking import WORTH_A_CHANGE, Candidate, candidates, leader, score
from corewise.analyse.study import Study
from corewise.changes import SETTINGS
from corewise.config.cells import with_settings
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.records.orders import LEAST_USEFUL_ROUNDS
from corewise.tune.budget import Budget

# Short turns understate processes by up to 14%, so one this close gets long turns too.
PROCESS_MARGIN = 0.85
# The best of several single rounds owes about this much to luck.
ONE_ROUND_LUCK = 1.15
# A second choice adds a start-up to each final round, and gets too few of them to prove less.
WORTH_A_SECOND_CHOICE = 1.12
# With less of today's speed than this, it does not matter how noisy today's rounds were.
FAR_BEHIND = 0.75


def finalists(study: Study, tuned: Sequence[Cell] = ()) -> list[Cell]:
    """The tuner's choice or the matrix's leader; the best by variables alone; and a close rival."""
    work, field = study.work, candidates(study)
    lost_the_race = {one.cell for one in study.stage("tune")}.difference(tuned)
    first = leader([one for one in field if one.cell not in lost_the_race], work)
    if first is None or study.default is None:
        return list(tuned)
    todays = score(study.default, work)
    chosen = [
        *tuned,
        None if is_behind(first, todays) else first.cell,
        _by_variables(study, first, field, todays.value),
        _with_processes(study, first, [c for c in field if not is_behind(c, todays)]),
    ]
    cells = list(dict.fromkeys(cell for cell in chosen if cell is not None))
    budget = Budget(study)
    while work.goal.tune and len(cells) > 1:
        if LEAST_USEFUL_ROUNDS * budget.final_round_s(cells) <= budget.left_s:
            break
        cells.pop()
    return cells


def is_behind(candidate: Candidate, todays: Estimate) -> bool:
    """Whether it is so much slower than today's run that final rounds would be wasted on it."""
    has_several = MODES[candidate.cell.mode].has_processes and candidate.cell.threads > 1
    benefit = 1 / PROCESS_MARGIN if has_several else 1
    at_best = candidate.score.scaled(benefit)
    is_far_behind = at_best.value < FAR_BEHIND * todays.value and at_best.low is not None
    loses_to_both = at_best.below(1) and at_best.value < todays.value  # one thread, and today
    return is_far_behind or loses_to_both or todays.beats(at_best)


def _clears(candidate: Candidate, bar: float) -> bool:
    luck = ONE_ROUND_LUCK if candidate.score.low is None else 1
    return candidate.score.value > luck * bar


def _best(study: Study, field: Sequence[Candidate]) -> Cell | None:
    found = leader(field, study.work)
    return found.cell if found else None


def _by_variables(
    study: Study, first: Candidate, field: Sequence[Candidate], todays: float
) -> Cell | None:
    target, work = study.target, study.work
    is_ahead = first.score.value > WORTH_A_CHANGE * todays
    if not (is_ahead and needs_code(target, first.cell, first.outcome)):
        return None
    bar = WORTH_A_SECOND_CHOICE * todays
    plain = [c for c in field if _clears(c, bar) and not needs_code(target, c.cell, c.outcome)]
    if found := _best(study, plain):
        return found
    own = first.cell.settings.items()
    variables = {name: value for name, value in own if not SETTINGS[name].needs_code}
    on_today = with_settings(work.default, **variables)
    return on_today if on_today != work.default and MODES[work.today.mode].counts else None


def _with_processes(study: Study, first: Candidate, field: Sequence[Candidate]) -> Cell | None:
    if MODES[first.cell.mode].has_processes:
        return None
    close = PROCESS_MARGIN * first.score.value
    rivals = [c for c in field if MODES[c.cell.mode].has_processes and c.score.value >= close]
    return _best(study, rivals)
