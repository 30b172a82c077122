"""What to change, if anything has been proven."""

from collections.abc import Sequence
from dataclasses import dataclass

from corewise.advise.fix import make_fix
from corewise.analyse import ranking
from corewise.analyse.effort import needs_code
from corewise.analyse.study import Outcome, Study
from corewise.analyse.whole_job import WholeJob
from corewise.records.fix import Delivery, Fix
from corewise.tune.finals import is_second_answer


@dataclass(frozen=True)
class Choice:
    """A change that beat `default` in rounds against it."""

    outcome: Outcome
    fix: Fix
    delivery: Delivery


@dataclass(frozen=True)
class Recommendation:
    best: Choice
    variables_only: Choice | None
    """If the best takes a change to the code."""


def recommend(study: Study) -> Recommendation | None:
    best = _choice(study, ranking.proven(study))
    if best is None:
        return None
    takes_code = needs_code(study.target, best.outcome.cell, best.outcome)
    return Recommendation(best, _variables_only(study) if takes_code else None)


def approximate(study: Study) -> Choice | None:
    """The fastest change that alters only the numbers, and that the user has not allowed."""
    job, exact = WholeJob(study), ranking.winner(ranking.proven(study), study.work)
    bar = exact.ratio.value if exact else 1.0
    finals = [o for o in study.stage("confirm") if o.ok and is_second_answer(o, study)]
    finals = [o for o in finals if o.output_error is not None]  # or its cost could not be told
    sound = [
        o for o in finals if (found := job.results(o)) and (found.is_of_values or job.agrees(o))
    ]
    return _choice(study, [o for o in sound if job.gain(o).above(1) and o.ratio.value > bar])


def _choice(study: Study, outcomes: Sequence[Outcome]) -> Choice | None:
    winner = ranking.winner(outcomes, study.work)
    if winner is None:
        return None
    fix = make_fix(study.target, study.machine, winner)
    return Choice(winner, fix, study.target.deliver(fix))


def _variables_only(study: Study) -> Choice | None:
    """Where the budget left no final rounds for one, a probe from new interpreters will do."""

    def plain(outcomes: Sequence[Outcome]) -> list[Outcome]:
        fresh = [outcome for outcome in outcomes if outcome.ok and not outcome.is_forked]
        return [o for o in fresh if not needs_code(study.target, o.cell, o)]

    stage = "confirm" if plain(study.stage("confirm")) else "probe"
    is_mapped = WholeJob(study).is_mapped  # then a probe's steps do not speak for the whole job
    return _choice(
        study, plain(ranking.proven(study) if is_mapped else ranking.faster(study, stage))
    )
