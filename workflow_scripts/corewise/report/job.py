"""The words for a script's whole job: how long it takes, and whether its results change."""

from dataclasses import dataclass
from typing import Any

from corewise.analyse.study import Outcome, Study
from corewise.analyse.whole_job import Standing, WholeJob
from corewise.records.rehearsal import UNCHECKED, JobPart, Rehearsal
from corewise.rehearse.same_results import Agreement
from corewise.report import words

# A smaller part cannot be what makes the job slow.
LEAST_SHARE = 0.02
REDRAWN = {
    "model": "dropout gets other masks",
    "layout": "dropout gets other masks",
    "loading": "the data gets other random draws",
    "order": "later epochs are shuffled in another order",
}
BOTH_RAN = "both versions ran to their last line, with loops cut short"
ONLY_VARIABLES = (
    "So only threads and variables are offered, which cannot alter its results; "
    f"`allow: [{UNCHECKED}]` offers changes to the code as well."
)


@dataclass(frozen=True)
class JobMap:
    rehearsal: Rehearsal

    @classmethod
    def of(cls, study: Study) -> "JobMap | None":
        original = WholeJob(study).original
        return cls(original) if original else None

    @property
    def seconds(self) -> float | None:
        found = self.rehearsal
        return found.seconds if found.has_length and not found.failure else None

    @property
    def parts(self) -> list[tuple[JobPart, float]]:
        """The weighty ones, each with its share of the time, the largest first."""
        shares = [(part, part.seconds / self.rehearsal.seconds) for part in self.rehearsal.parts]
        return sorted((one for one in shares if one[1] >= LEAST_SHARE), key=lambda one: -one[1])

    @property
    def sentence(self) -> str:
        found = self.rehearsal
        if found.failure:
            return f"The job's length is unknown: with its loops cut short, {found.failure}."
        parts = ", ".join(f"{self.label(part)} {share:.0%}" for part, share in self.parts)
        if self.seconds is None:
            place = next(loop.place for loop in found.loops if loop.length is None)
            return f"Nothing tells how long the loop at {place} runs. Its time goes to {parts}."
        exits = [loop.exit_place for loop in found.loops if loop.exit_place]
        unless = f", unless {exits[-1]} ends it sooner" if exits else ""
        return f"The whole job takes about {words.duration(self.seconds)}{unless}: {parts}."

    def label(self, part: JobPart) -> str:
        details = ", ".join(filter(None, [part.place, "slower at each step" * part.grows]))
        return f"{part.name} ({details})" if details else part.name

    def to_json(self) -> dict[str, Any]:
        is_known = self.seconds is not None
        parts = [
            {
                "part": part.name,
                "file": part.frame and part.frame.file,
                "line": part.frame and part.frame.line,
                "count": round(part.count) if is_known else None,
                "seconds": part.seconds if is_known else None,
                "share": part.seconds / self.rehearsal.seconds,
                "grows": part.grows,
            }
            for part in self.rehearsal.parts
        ]
        return {"seconds": self.seconds, "parts": parts, "summary": self.sentence}


def results_of(study: Study, final: Outcome) -> Agreement | None:
    """A rehearsal gives both versions the same draws, which a real run may not."""
    found, redrawn = WholeJob(study).results(final.cell), final.rounds[0].redrawn
    if found is None or found.verdict in ("different", UNCHECKED):
        return found
    if redrawn or found.verdict == "other_draws":
        others = " and ".join(dict.fromkeys(REDRAWN[draw] for draw in redrawn))
        return Agreement("other_draws", f"{BOTH_RAN}, and agree but that {others or found.reason}")
    how = "to the last digit" if found.verdict == "identical" else "but for rounding"
    return Agreement(found.verdict, f"{BOTH_RAN}, and agree {how}")


def results_sentence(found: Agreement) -> str:
    lead = {"different": "Other results", UNCHECKED: "Results not checked"}
    return f"{lead.get(found.verdict, 'Same results')}: {found.reason}."


def why_not_offered(study: Study, final: Outcome) -> str:
    """Of a change whose steps are proven faster; empty if it may be offered."""
    job = WholeJob(study)
    standing, found = job.standing(final), job.results(final.cell)
    said = f"With {words.describe(final.cell, study.target)} its steps ran {final.ratio} as fast"
    if standing is Standing.GOOD or found is None:
        return ""
    if standing is Standing.DIFFERENT:
        return f"{said}, but the results differ: {found.reason}."
    if standing is Standing.UNCHECKED:
        return f"{said}, but its results could not be checked: {found.reason}."
    return f"{said}, but the whole job {job.gain(final)}."
