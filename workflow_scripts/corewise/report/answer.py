"""The answer for one piece of work, in words: what is wrong, and what to change."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from corewise.advise.recommendation import approximate, recommend
from corewise.analyse.facts import of_default
from corewise.analyse.study import Study
from corewise.analyse.whole_job import WholeJob
from corewise.causes import FALLBACKS
from corewise.changes import SETTINGS
from corewise.diagnose.diagnosis import diagnose_study
from corewise.profile.efficiency import Efficiency
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.report import job, so_far, words
from corewise.report.batch_sizes import batch_sizes
from corewise.report.breakdown import Breakdown
from corewise.report.causes import Cause, in_words
from corewise.report.comparison import Verdict, markdown
from corewise.report.job import JobMap
from corewise.report.no_winner import CANNOT_TELL, KEEP, UNPROVEN, no_winner, why_we_cannot_tell
from corewise.report.proof import Proof, proof_of
from corewise.report.recipe import Recipe
from corewise.report.timing import pace, timing
from corewise.report.warnings import unread_counters, warnings_for
from corewise.tune import untried
from corewise.tune.finals import is_second_answer
from corewise.tune.moves import Moves

NO_FIX_YET = "No gain is proven yet."
NOT_MENDED = "Nothing that was tried mends that."
# More would bury the reason.
MOST_UNTRIED_NAMED = 4


@dataclass(frozen=True)
class Answer:
    study: Study
    causes: list[Cause]
    best: Recipe | None
    variables_only: Recipe | None
    headline: str
    detail: str
    warnings: list[str]
    breakdown: Breakdown
    timing: str = ""
    is_in_doubt: bool = False
    """Then `detail` says why no figure can be trusted."""
    comparison: Verdict | None = None
    approximate: Recipe | None = None

    @property
    def proof(self) -> Proof | None:
        work = self.study.work
        return proof_of(self.study, self.causes) if work.proves and work.against else None

    @property
    def verdict(self) -> str:
        """The headline, without the cause that it may open with."""
        return self.headline.removeprefix(self.causes[0].marked_headline).strip()

    @property
    def bars(self) -> list[job.Bar]:
        return job.bars(self.study, self.best.outcome if self.best else None)

    @property
    def is_only_compared(self) -> bool:
        return self.study.work.only_inspects and self.study.work.is_compared

    @property
    def has_run(self) -> bool:
        """As it does today, on this machine."""
        return bool(self.study.default or self.study.inspected)

    @property
    def left(self) -> list[Cause]:
        """In a script with a fix: what that does not mend, and only an edit by hand can."""
        if self.best is None or self.best.in_force is None:
            return []
        cell = self.best.outcome.cell
        means = [MODES[cell.mode].relieves, *(SETTINGS[name].relieves for name in cell.settings)]
        relieved = {cause for causes in means for cause in causes}
        timed = [cause for cause in self.causes if cause.is_timed and cause.place]
        edited = {place for part in self.best.parts for place in part.places}
        relieved |= cell.settings.keys()
        return [one for one in timed if one.cause not in relieved and str(one.place) not in edited]

    def with_patch_at(self, path: str) -> "Answer":
        best, plain = (
            one and replace(one, patch_path=path) for one in (self.best, self.variables_only)
        )
        return replace(self, best=best, variables_only=plain)

    def remedy(self, cause: Cause) -> str:
        """Under a doubt nothing is recommended, and beside a gain "no help" would only confuse."""
        is_moot = self.best and cause.cause in FALLBACKS
        return "" if is_moot or (self.is_in_doubt and not cause.is_timed) else cause.remedy

    def to_json(self) -> dict[str, Any]:
        work, doubt = self.study.work, [self.detail] if self.is_in_doubt else []
        proof = self.proof
        efficiency = Efficiency.of(
            self.study.time_use.inspection, self.study.machine.usable_physical
        )
        return {
            "workload": work.name,
            "command": work.command,
            "params": json.loads(work.params, parse_constant=str),
            "machine": self.study.machine.label,
            "causes": [cause.to_json() for cause in self.causes],
            "best": self.best and self.best.to_json(),
            "variables_only": self.variables_only and self.variables_only.to_json(),
            "approximate": self.approximate and self.approximate.to_json(),
            "efficiency": efficiency and efficiency.of_the_job,
            **(
                {
                    "proof": proof.model_dump(),
                    "proof_markdown": markdown(proof.summary, proof.lines),
                }
                if proof
                else {}
            ),
            "comparison": self.comparison and self.comparison.to_json(),
            **self.breakdown.to_json(),
            "batch_sizes": batch_sizes(self.study),
            "warnings": [*doubt, *self.warnings, *self.breakdown.notes],
            "unit": self.study.target.unit,
            "timing": self.timing,
        }


def first_answer(study: Study) -> Answer:
    """Where the time goes and why, before any other way has been tried."""
    causes = [in_words(finding) for finding in diagnose_study(study)]
    facts, failure = of_default(study), study.inspection and study.inspection.failure
    if facts is None:
        headline, detail = "It did not run.", failure.reason if failure else ""
    else:
        headline, detail = causes[0].marked_headline, pace(study, facts)
    warnings = [unread_counters(facts.unread)] if facts and facts.unread else []
    breakdown = Breakdown.of_study(study)
    return Answer(study, causes, None, None, headline, detail, warnings, breakdown, timing(study))


def answers_for(studies: Sequence[Study]) -> list[Answer]:
    return [replace(answer_for(one), comparison=Verdict.of(one, studies)) for one in studies]


def answer_for(study: Study, is_stopped: bool = False) -> Answer:
    if study.work.only_inspects:
        return first_answer(study)
    doubt = why_we_cannot_tell(study)
    found = None if doubt else recommend(study)
    causes = [in_words(finding) for finding in diagnose_study(study)]
    best = variables_only = None
    is_searched = study.default is not None and not study.uses_gpu
    likely = untried.likely(study) if is_searched else []
    if doubt:
        headline, detail = CANNOT_TELL, doubt
    elif found is None:
        headline, detail, has_lead = no_winner(study)
        if is_stopped:
            headline, detail = UNPROVEN, _stopped(study)
        elif headline == KEEP and causes[0].is_timed and causes[0].ceiling:
            headline = f"{causes[0].headline} {NOT_MENDED}"
        elif likely and (headline == KEEP or not has_lead):
            headline = f"{causes[0].marked_headline} {NO_FIX_YET}"
    else:
        best = Recipe.of(found.best, study)
        if found.variables_only:
            variables_only = Recipe.of(found.variables_only, study)
        headline, detail = _gain(best, study)
    if is_searched and not (is_stopped or doubt) and (study.work.goal.tune or not best):
        detail += _not_tried(likely, study) + _not_installed(study)
    warnings = warnings_for(study) + _not_offered(study, best)
    said = headline, detail, warnings, Breakdown.of_study(study), timing(study), bool(doubt)
    second = approximate(study)
    return Answer(
        study,
        causes,
        best,
        variables_only,
        *said,
        None,
        Recipe.of(second, study) if second else None,
    )


def _gain(best: Recipe, study: Study) -> tuple[str, str]:
    outcome, mapped, unit = best.outcome, JobMap.of(study), study.target.unit
    before, after = words.rate(outcome.baseline.rate.value), words.rate(outcome.own.rate.value)
    low, high = best.gain.printed_bounds()
    gain = f"At least {low}" if best.gain.is_useless else f"{best.gain.value:.2f}"
    change, whose = f"From {before} to {after} {unit} a second", "the gain"
    if best.job_gain and mapped and mapped.seconds:
        was, now = (words.duration(mapped.seconds / by) for by in (1, best.job_gain.value))
        change = f"The whole job goes from about {was} to {now}"
    elif study.target.is_command and unit != "runs":
        whose = "the gain, of a cycle of its loop," if best.job_gain else "the gain of these steps"
    return (
        f"{gain}× as fast{':' if best.in_force else ' with'} {best.name}.",
        f"{change}; {whose} is between {low}× and {high}× with 95% confidence.",
    )


def _not_offered(study: Study, best: Recipe | None) -> list[str]:
    """What the rehearsals kept from the answer."""
    whole = WholeJob(study)
    if whole.original and not whole.is_mapped:
        return [f"{JobMap(whole.original).sentence} {job.ONLY_VARIABLES}"]
    others = [
        o
        for o in study.stage("confirm")
        if best and o.order.cuts and not is_second_answer(o, study)
    ]
    return list(filter(None, (job.why_not_offered(study, final) for final in others)))[:1]


def _stopped(study: Study) -> str:
    best = so_far.best([study]) or "no other way was measured"
    return f"It was stopped before it had proof; {best}."


def _not_tried(likely: list[Cell], study: Study) -> str:
    is_tuned = study.work.goal.tune
    cells = likely + untried.costly(study) if is_tuned and not study.stage("screen") else likely
    if not cells:
        return ""
    names = [words.describe(cell, study.target) for cell in cells]
    listed = "; ".join(names[:MOST_UNTRIED_NAMED])
    if len(names) > MOST_UNTRIED_NAMED:
        listed += f"; and {len(names) - MOST_UNTRIED_NAMED} more"
    if is_tuned:
        more = f"`--budget {2 * study.work.goal.budget_s:.0f}` tries more"
        return f" Not tried, for lack of time: {listed}. {more}."
    return f" Not tried, since the config does not ask for it: {listed}. `tune: true` tries more."


def _not_installed(study: Study) -> str:
    if not (packages := Moves(study).missing_packages()):
        return ""
    command = f"pip install {' '.join(packages)}"
    return f" Another runtime may be faster, and was not tried: this Python needs `{command}`."
