"""Why nothing is recommended: we cannot tell, or nothing has won."""

from typing import NamedTuple

from corewise.analyse import ranking, steadiness
from corewise.analyse.intervals import EXACTLY_ONE
from corewise.analyse.objections import objection, splits_state
from corewise.analyse.probes import WORTHWHILE, if_faster
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import NARROW, is_tie
from corewise.analyse.whole_job import WholeJob
from corewise.records.modes import MODES
from corewise.report import words
from corewise.report.job import why_not_offered
from corewise.report.warnings import more_rounds
from corewise.tune.finalists import is_behind
from corewise.tune.finals import is_second_answer

CANNOT_TELL = "We cannot tell what would be faster, and recommend nothing."
KEEP = "Keep what you have."
UNPROVEN = "Nothing is proven yet."
ONLY_BURSTS = "The table's figures hold only for short bursts."


class NoWinner(NamedTuple):
    headline: str
    detail: str
    has_lead: bool = True
    """Whether some change looked promising."""


def why_we_cannot_tell(study: Study) -> str:
    """Why even a proven gain may not hold for the real job; empty if nothing speaks against it."""
    if idle := steadiness.idle_runs(study):
        first, later = map(words.duration, idle)
        return (
            f"Its first run took {first} and later ones {later}, so they do not do the same work: "
            "it seems to resume from what it wrote. Delete that and set `writes: private`, or "
            "send it to $COREWISE_SCRATCH."
        )
    winner = ranking.winner(ranking.proven(study), study.work)
    if winner is None:
        return ""
    long = steadiness.long_round(study, winner)
    if long and long.failure:
        reason = long.failure.reason
        return f"With {_name(long, study)} a longer run failed: {reason}. {ONLY_BURSTS}"
    if long and steadiness.disagrees(long, winner):
        return (
            f"The work is not steady: {_name(winner, study)} ran {winner.ratio} as fast in short "
            f"turns, and {long.ratio.value:.2f}× with no rest, as with a rare heavy step, a full "
            f"queue or a rate limit. {ONLY_BURSTS} Time a whole run of each way."
        )
    return _shared_state(study, winner)


def no_winner(study: Study) -> NoWinner:
    if study.default is None:
        if failure := next(filter(None, (one.failure for one in study.outcomes)), None):
            return NoWinner("It did not run.", failure.reason)
        return NoWinner("No answer for this machine.", "The unchanged work was measured elsewhere.")
    if study.uses_gpu:
        detail = "Nothing was tested, and nothing is recommended."
        return NoWinner("No answer for work on a GPU.", detail)
    job = WholeJob(study)
    exact = [one for one in study.stage("confirm") if not is_second_answer(one, study)]
    if exact and not any(map(job.agrees, exact)):
        return NoWinner(UNPROVEN, why_not_offered(study, exact[0]))
    finals = {one.cell: one for one in exact if one.ok and job.agrees(one)}
    for probe in study.stage("probe"):
        is_usable = probe.ok and not objection(probe, study.target)
        if is_usable and if_faster(probe) and probe.cell not in finals:
            hint = f"add `{probe.cell.mode}` to `modes`, or set `tune: true`"
            return NoWinner(UNPROVEN, f"In a test, {_ran(probe, study)}; {hint}.")
    if finals:
        return _lost_in_the_finals(study, max(finals.values(), key=lambda one: one.ratio.value))
    if study.stage("screen") or (study.stage("tune") and study.work.rounds > 1):
        own = [one for one in study.stage("screen") if "diffs" in one.cell.settings]
        if own and not any(one.ok for one in own) and own[-1].failure:
            return NoWinner(UNPROVEN, f"Your diff could not be timed: {own[-1].failure.reason}")
        return NoWinner(KEEP, "No change that was tried made it faster.")
    return _without_finals(study, study.default)


def _shared_state(study: Study, winner: Outcome) -> str:
    """If threads spoil what the steps hand on to each other, processes would not share it."""
    threaded = (one for one in study.cells if MODES[one.cell.mode].engine in ("threads", "tasks"))
    spoilt = next((one for one in threaded if one.ok and one.differs), None)
    if not (spoilt and splits_state(winner)) or winner.cell.mode in study.work.goal.allow:
        return ""
    return (
        f"Its steps share a state: with {_name(spoilt, study)} the results change, and "
        f"{_name(winner, study)}, which ran {winner.ratio} as fast, would each keep a state of "
        f"their own. Guard it with a lock, or accept that with `allow: [{winner.cell.mode}]`."
    )


def _lost_in_the_finals(study: Study, top: Outcome) -> NoWinner:
    gain, ran = WholeJob(study).gain(top), _ran(top, study)
    least, most = NARROW
    if barred := objection(top, study.target):
        return NoWinner(KEEP, f"In the final rounds {ran}, but {barred.reason}.")
    if not gain.below(most) or (gain.value > WORTHWHILE and not gain.above(1)):
        remedy = f"{more_rounds(study.work)} to settle it"
        return NoWinner("Too noisy to call.", f"In the final rounds {ran}; {remedy}.")
    result = "is slower" if gain.below(1) else "gained nothing that we can prove"
    if is_tie(gain, EXACTLY_ONE) and gain.above(least):
        result = "is a tie"
    return NoWinner(KEEP, f"The best alternative {result}: {ran}.")


def _without_finals(study: Study, default: Outcome) -> NoWinner:
    first = ranking.leader(ranking.candidates(study), study.work)
    if first is None:
        return NoWinner(UNPROVEN, "No other way that may be recommended was measured.", False)
    name, todays = words.describe(first.cell, study.target), ranking.score(default, study.work)
    if not (first.outcome and is_behind(first, todays)):
        why = "its final rounds did not run here"
        if study.work.rounds < 2:
            why = "one round gives no interval; raise `rounds`"
        return NoWinner(UNPROVEN, f"{name} leads, but {why}.")
    speeds = f"{first.outcome.ratio} as fast as one thread, against {default.ratio} unchanged"
    ran = f"{name} ran {speeds}."
    # One that tops the table would seem to have been overlooked.
    top = study.comparable[0]
    if top is not default and (barred := objection(top, study.target)):
        ran += f" That leaves out {_name(top, study)}, since {barred.reason}."
    if todays.beats(first.score):
        return NoWinner(KEEP, f"The best alternative is slower: {ran}")
    unsure = "The best alternative looks slower, but the rounds are too noisy to be sure"
    return NoWinner(UNPROVEN, f"{unsure}: {ran}", has_lead=False)


def _name(outcome: Outcome, study: Study) -> str:
    return words.describe(outcome.cell, study.target)


def _ran(outcome: Outcome, study: Study) -> str:
    whole = ", for the whole job" if outcome.rehearsals else ""
    return f"{_name(outcome, study)} ran {WholeJob(study).gain(outcome)} as fast{whole}"
