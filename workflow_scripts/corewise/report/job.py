"""The words for a script's whole job: how long it takes, and whether its results change."""

from dataclasses import dataclass
from typing import Any

from corewise.analyse.study import Outcome, Study
from corewise.analyse.whole_job import WholeJob
from corewise.changes import each_of
from corewise.records.inspection import file_and_line
from corewise.records.rehearsal import (
    EVALUATION,
    FORWARD,
    INFERENCE,
    SAVING,
    START_UP,
    TRAINING,
    UNCHECKED,
    JobPart,
    Rehearsal,
)
from corewise.rehearse.same_results import Agreement, misalignment
from corewise.report import words

# A smaller part cannot be what makes the job slow.
LEAST_SHARE = 0.02
REDRAWN = {
    "batches": "it draws other batches",
    "model": "dropout gets other masks",
    "layout": "dropout gets other masks",
    "loading": "the data gets other random draws",
    "order": "later epochs are shuffled in another order",
}
ONLY_VARIABLES = "So only threads and variables are offered, which cannot alter its results."
# From the Okabe-Ito palette.
COLOURS = {
    START_UP: "#8c8c8c",
    TRAINING: "#0072b2",
    FORWARD: "#56b4e9",
    INFERENCE: "#009e73",
    EVALUATION: "#e69f00",
    SAVING: "#cc79a7",
}
OTHER_COLOUR = "#c9c9c9"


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
                **file_and_line(part.frame),
                "count": round(part.count) if is_known else None,
                "seconds": part.seconds if is_known else None,
                "share": part.seconds / self.rehearsal.seconds,
                "grows": part.grows,
            }
            for part in self.rehearsal.parts
        ]
        return {"seconds": self.seconds, "parts": parts, "summary": self.sentence}


@dataclass(frozen=True)
class Bar:
    label: str
    total: str
    width: float
    parts: list[tuple[str, float, str]]
    """Each one's name, share and colour."""


def bars(study: Study, final: Outcome | None) -> list[Bar]:
    """The job's parts today, and with the change if there is one. Its totals are the answer's."""
    mapped = JobMap.of(study)
    if mapped is None or mapped.rehearsal.failure:
        return []
    rows = [("Now", mapped.rehearsal, 1.0)]
    if final and final.rehearsals:
        rows.append(("After", final.rehearsals[0][1], 1 / WholeJob(study).gain(final).value))
    found = []
    for label, one, width in rows:
        names = dict.fromkeys(part.name for part in one.parts)
        shares = {n: sum(p.seconds for p in one.parts if p.name == n) / one.seconds for n in names}
        parts = [
            (n, s, COLOURS.get(n, OTHER_COLOUR)) for n, s in shares.items() if s >= LEAST_SHARE / 2
        ]
        found.append(
            Bar(
                label,
                words.duration(width * mapped.seconds) if mapped.seconds else "",
                width,
                parts,
            )
        )
    return found


def is_misaligned(outcome: Outcome) -> bool:
    return any(misalignment(*pair) for pair in outcome.rehearsals[:1])


def results_of(study: Study, final: Outcome) -> Agreement | None:
    """A rehearsal gives both versions the same draws, which a real run may not."""
    found = WholeJob(study).results(final)
    if found is None or found.verdict in ("different", UNCHECKED):
        return found
    before, after = final.rehearsals[0]
    ran = "both versions ran to their last line"
    ran += (
        " on a part of the data" if before.cuts.sample else ", with loops cut short" * before.is_cut
    )
    redrawn = {draw for one, _ in each_of(final.cell.settings) for draw in one.redraws}
    redrawn |= {"loading"} if final.cell.mode == "dataloader" else set()
    redrawn &= {*before.draws, *after.draws, "batches"}
    if redrawn or found.verdict == "other_draws":
        others = " and ".join(dict.fromkeys(REDRAWN[draw] for draw in sorted(redrawn)))
        return Agreement("other_draws", f"{ran}, and agree but that {others or found.reason}")
    how = "to the last digit" if found.verdict == "identical" else "but for rounding"
    return Agreement(found.verdict, f"{ran}, and agree {how}")


def results_sentence(found: Agreement) -> str:
    lead = {"different": "Other results", UNCHECKED: "Results not checked"}
    return f"{lead.get(found.verdict, 'Same results')}: {found.reason}."


def why_not_offered(study: Study, final: Outcome) -> str:
    """Of a change that was in the final rounds; empty if its results do not speak against it."""
    job = WholeJob(study)
    found, name = job.results(final), words.describe(final.cell, study.target)
    if final.failure and not final.rehearsals:
        return f"With {name} it did not run: {final.failure.reason}."
    if found is None or job.agrees(final):
        return ""
    how = "differ" if found.verdict == "different" else "could not be checked"
    return f"With {name}, the results {how}: {found.reason}."
