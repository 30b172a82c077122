"""What to change, if anything has been proven; and otherwise why not."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from corewise.advise.fix import make_fix
from corewise.analyse import ranking
from corewise.analyse.doubts import Doubt, doubt
from corewise.analyse.effort import needs_code
from corewise.analyse.intervals import EXACTLY_ONE
from corewise.analyse.objections import objection
from corewise.analyse.probes import WORTHWHILE, if_faster
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import NARROW, is_tie
from corewise.analyse.whole_job import WholeJob
from corewise.records.cells import Cell
from corewise.records.fix import Delivery, Fix
from corewise.tune.finalists import is_behind
from corewise.tune.finals import is_second_answer


@dataclass(frozen=True)
class Choice:
    """A change that beat `default` in rounds against it."""

    outcome: Outcome
    fix: Fix
    delivery: Delivery


class Lack(Enum):
    FAILED = auto()
    MEASURED_ELSEWHERE = auto()
    USES_GPU = auto()
    IN_DOUBT = auto()
    PROBE_NOT_FOLLOWED = auto()
    LEADER_NOT_CONFIRMED = auto()
    NO_ALTERNATIVE = auto()
    NO_TRIAL_AHEAD = auto()
    ALL_BEHIND = auto()
    ALL_SEEM_BEHIND = auto()
    # The rest are about the best of the finalists.
    FAILS_REHEARSAL = auto()
    BARRED = auto()
    TOO_NOISY = auto()
    TIE = auto()
    SLOWER = auto()
    NO_PROOF = auto()


@dataclass(frozen=True)
class NoWinner:
    lack: Lack
    cell: Cell | None = None
    outcome: Outcome | None = None
    doubt: Doubt | None = None


@dataclass(frozen=True)
class Recommendation:
    best: Choice
    variables_only: Choice | None
    """If the best takes a change to the code."""


def recommend(study: Study) -> Recommendation | NoWinner:
    if found := doubt(study):
        return NoWinner(Lack.IN_DOUBT, doubt=found)
    best = _choice(study, ranking.proven(study))
    if best is None:
        return _no_winner(study)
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


def _no_winner(study: Study) -> NoWinner:
    if study.default is None:
        failed = next((outcome for outcome in study.outcomes if outcome.failure), None)
        return NoWinner(Lack.FAILED if failed else Lack.MEASURED_ELSEWHERE, outcome=failed)
    if study.uses_gpu:
        return NoWinner(Lack.USES_GPU)
    job = WholeJob(study)
    exact = [o for o in study.stage("confirm") if not is_second_answer(o, study)]
    if exact and not any(map(job.agrees, exact)):
        return NoWinner(Lack.FAILS_REHEARSAL, exact[0].cell, exact[0])
    finals = {o.cell: o for o in exact if o.ok and job.agrees(o)}
    for probe in study.stage("probe"):
        is_usable = probe.ok and not objection(probe, study.target)
        if is_usable and if_faster(probe) and probe.cell not in finals:
            return NoWinner(Lack.PROBE_NOT_FOLLOWED, probe.cell, probe)
    if finals:
        top = max(finals.values(), key=lambda outcome: outcome.ratio.value)
        return NoWinner(_why_it_lost(study, top), top.cell, top)
    if study.stage("screen") or (study.stage("tune") and study.work.rounds > 1):
        return NoWinner(Lack.NO_TRIAL_AHEAD)
    if first := ranking.leader(ranking.candidates(study), study.work):
        todays = ranking.score(study.default, study.work)
        if first.outcome and is_behind(first, todays):
            lack = Lack.ALL_BEHIND if todays.beats(first.score) else Lack.ALL_SEEM_BEHIND
            return NoWinner(lack, first.cell, first.outcome)
        return NoWinner(Lack.LEADER_NOT_CONFIRMED, first.cell)
    return NoWinner(Lack.NO_ALTERNATIVE)


def _why_it_lost(study: Study, top: Outcome) -> Lack:
    ratio = WholeJob(study).gain(top)
    least, most = NARROW
    if objection(top, study.target):
        return Lack.BARRED
    if ratio.value > WORTHWHILE and not ratio.above(1):
        return Lack.TOO_NOISY
    if is_tie(ratio, EXACTLY_ONE) and ratio.above(least) and ratio.below(most):
        return Lack.TIE
    if ratio.below(1):
        return Lack.SLOWER
    return Lack.NO_PROOF if ratio.below(most) else Lack.TOO_NOISY
