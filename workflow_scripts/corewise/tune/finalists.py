"""Which cells go on to rounds against today's run."""

from collections.abc import Sequence

from corewise.analyse.effort import needs_code
from corewise.analyse.intervals import Estimate
from corewise.analyse.ranking import WORTH_A_CHANGE, Candidate, candidates, leader, score
from corewise.analyse.study import Outcome, Study
from corewise.changes import SETTINGS, is_costly
from corewise.config.cells import layout_of, with_settings
from corewise.records.cells import Cell
from corewise.records.modes import MODES

# Short turns understate processes by up to 14%, so one this close gets long turns too.
PROCESS_MARGIN = 0.85
# What another thread count gains can swing by this much from one minute to the next.
THREADS_MARGIN = 0.85
# The best of several single rounds owes about this much to luck.
ONE_ROUND_LUCK = 1.15
# A second choice adds a start-up to each final round, and gets too few of them to prove less.
WORTH_A_SECOND_CHOICE = 1.12
# A leader with this gain is proven however noisy today's threads are.
SURE_GAIN = 2.0
# With less of today's speed than this, it does not matter how noisy today's rounds were.
FAR_BEHIND = 0.75


def finalists(study: Study) -> list[Cell]:
    """The leader first; then the best by variables alone, and rivals that may yet beat it."""
    field = candidates(study)
    # One round is too little for a cell that compiles to put the leader of a race aside.
    untested = [c for c in field if is_costly(c.cell.settings) and c.score.low is None]
    first = leader([c for c in field if c not in untested] or field, study.work)
    if first is None or study.default is None:
        return []
    todays = score(study.default, study.work)
    bar = WORTH_A_CHANGE * todays.value
    chosen = [
        None if is_behind(first, todays) else first.cell,
        _best(
            study,
            [c for c in untested if _clears(c, max(bar, first.score.value))],
        ),
        _by_variables(study, first, field, todays.value),
        _with_todays_threads(study, study.default, first, field, bar),
        _with_processes(study, first, [c for c in field if not is_behind(c, todays)]),
    ]
    return list(dict.fromkeys(cell for cell in chosen if cell is not None))


def is_behind(candidate: Candidate, todays: Estimate) -> bool:
    """Whether it is so much slower than today's run that final rounds would be wasted on it."""
    has_several = MODES[candidate.cell.mode].has_processes and candidate.cell.threads > 1
    benefit = 1 / PROCESS_MARGIN if has_several else 1
    at_best = candidate.score.scaled(benefit)
    is_far_behind = at_best.value < FAR_BEHIND * todays.value and at_best.low is not None
    loses_to_both = at_best.below(1) and at_best.value < todays.value  # one thread, and today
    return is_far_behind or loses_to_both or todays.beats(at_best)


def expected_gain(study: Study) -> float:
    """The leader over `default`, by their rounds against serial, luck and all."""
    first = leader(candidates(study), study.work)
    if first is None or study.default is None:
        return 1.0
    return first.score.value / score(study.default, study.work).value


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

    is_sure = first.score.value >= SURE_GAIN * score(default, work).value
    if not work.goal.tune or is_sure or keeps_threads(first):
        return None
    close = max(bar, THREADS_MARGIN * first.score.value)
    return _best(study, [c for c in field if c.score.value > close and keeps_threads(c)])


def _with_processes(study: Study, first: Candidate, field: Sequence[Candidate]) -> Cell | None:
    if MODES[first.cell.mode].has_processes:
        return None
    close = PROCESS_MARGIN * first.score.value
    rivals = [c for c in field if MODES[c.cell.mode].has_processes and c.score.value >= close]
    return _best(study, rivals)
