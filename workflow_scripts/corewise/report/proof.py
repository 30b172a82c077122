"""The verdict of `corewise prove`, for people and for programs."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from corewise.analyse.study import Study
from corewise.analyse.verdicts import UNDECIDED, margin_of, verdict
from corewise.analyse.whole_job import WholeJob
from corewise.causes import FALLBACKS
from corewise.records.inspection import file_and_line
from corewise.records.notebooks import place
from corewise.records.rehearsal import UNCHECKED
from corewise.rehearse.same_results import Agreement
from corewise.report import job, words
from corewise.report.causes import Cause

PROVEN, NOT_FASTER, DIFFERENT, NOT_CHECKED = 0, 3, 4, 5
NEXT = {
    PROVEN: "Keep the edit.",
    NOT_FASTER: "Revert the edit, or ask again for more rounds.",
    DIFFERENT: "Revert the edit, or mend the difference.",
    NOT_CHECKED: "Make it checkable, or revert the edit.",
}


class Described(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class ResultsCheck(Described):
    verdict: str
    """identical, rounding, other_draws, different or unchecked."""
    reason: str
    """With the first place that differs."""


class Remaining(Described):
    cause: str
    summary: str
    file: str | None
    cell: int | None
    """In a notebook, where `line` then counts from the cell's start."""
    line: int | None
    ceiling: float | None
    """About the most that removing it could gain."""
    remedy: str


class Proof(Described):
    status: Literal[0, 3, 4, 5]
    """The exit status: 0 proven, 3 not proven faster, 4 other results, 5 results not checked."""
    verdict: str
    """faster, slower, same or undecided."""
    gain: float | None
    """How many times as fast the whole job is; null if it could not be timed."""
    gain_low: float | None
    gain_high: float | None
    rounds: int
    results: ResultsCheck
    finding: Remaining | None
    """The largest waste that is left in the edited version."""
    next: str
    summary: str
    """The verdict in a sentence."""

    @property
    def lines(self) -> list[str]:
        said = [job.results_sentence(Agreement(self.results.verdict, self.results.reason))]
        if left := self.finding:
            where = f" ({place(left.file, left.cell or 0, left.line or 0)})" if left.file else ""
            said.append(f"Left: {left.summary}{where}")
        return [*said, self.next]


def proof_of(study: Study, causes: list[Cause]) -> Proof:
    outcome, whole = study.compared, WholeJob(study)
    found = job.results_of(study, study.proof) if study.proof else None
    if found is None:
        other = study.rehearsal_of("map other")
        why = other.failure if other else "it runs on a GPU"
        found = Agreement(UNCHECKED, f"the original could not be rehearsed: {why}")
    gain = outcome.ratio if outcome and outcome.ok and not job.is_misaligned(outcome) else None
    word = verdict(gain, margin_of(study.work)) if gain else UNDECIDED
    status = PROVEN if word == "faster" else NOT_FASTER
    if found.verdict == UNCHECKED:
        status = NOT_CHECKED
    elif study.proof and not whole.agrees(study.proof):
        status = DIFFERENT
    speed = "not timed"
    if gain and outcome and len(outcome.rounds) > 1 and status in (PROVEN, NOT_FASTER):
        speed = f"{gain} for the whole job, in {words.count(len(outcome.rounds), 'round')}"
    elif gain:
        speed = f"about {gain.value:.1f}× as fast, unproven"
    lead = {
        PROVEN: "Proven faster",
        NOT_FASTER: "Slower" if word == "slower" else "Not proven faster",
        DIFFERENT: "It computes something else",
        NOT_CHECKED: "Its results could not be checked",
    }
    left = next((one for one in causes if one.cause not in FALLBACKS), None)
    return Proof(
        status=status,  # type: ignore[arg-type]
        verdict=word,
        gain=gain.value if gain else None,
        gain_low=gain.low if gain else None,
        gain_high=gain.high if gain else None,
        rounds=len(outcome.rounds) if outcome else 0,
        results=ResultsCheck(verdict=found.verdict, reason=found.reason),
        finding=_remaining(left) if left else None,
        next=NEXT[status] if word != "slower" or status != NOT_FASTER else "Revert the edit.",
        summary=f"{lead[status]}: {speed}.",
    )


def _remaining(cause: Cause) -> Remaining:
    return Remaining(
        cause=cause.cause,
        summary=cause.marked_headline,
        **file_and_line(cause.place),
        ceiling=cause.ceiling,
        remedy=cause.remedy,
    )
