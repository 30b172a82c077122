"""The words for a change to a script: what each part adds, and what was and was not checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from corewise.analyse.contributions import Contribution, contributions
from corewise.analyse.objections import lossy_parts
from corewise.analyse.study import Outcome, Study
from corewise.records.changes import LOADER_WORKERS, THREADS
from corewise.records.edits import Patch
from corewise.report import words
from corewise.report.job import REDRAWN

UNCOMPARED = {
    "random": "results not compared, since two runs begin from other numbers even when seeded",
    "draws": "results not compared, since no seed gives both the same random draws",
    "shards": "results not compared, since the workers deal out the data in another order",
}


@dataclass(frozen=True)
class ChangeInWords:
    what: str
    places: list[str]
    gain: float

    def to_json(self) -> dict[str, Any]:
        return {"change": self.what, "places": self.places, "gain": self.gain}


def parts(study: Study, winner: Outcome) -> list[ChangeInWords]:
    patch = winner.own.records[0].patch or Patch()

    def in_words(one: Contribution) -> ChangeInWords:
        places = sorted({place for name in one.changes for place in patch.places.get(name, ())})
        names = [_name(name, value) for name, value in one.changes.items()]
        return ChangeInWords(", ".join(names), places, one.gain)

    return [in_words(one) for one in contributions(study, winner)]


def results(outcome: Outcome) -> str | None:
    """None for work that was not checked in this way."""
    first = outcome.rounds[0]
    said = UNCOMPARED.get(first.uncompared)
    if first.compared and (outcome.differs or lossy_parts(outcome.cell)):
        said = f"the first step's results differ by up to {outcome.output_error or 0:.2%}"
    elif first.compared:
        said = f"same {_listed(first.compared)} in the first step, with randomness taken out"
    if said and first.redrawn:
        others = list(dict.fromkeys(REDRAWN[draw] for draw in first.redrawn))
        said += f"; in a real run {_listed(others)}"
    return said


def notes(winner: Outcome) -> Iterator[str]:
    patch = winner.own.records[0].patch or Patch()
    if patch.lack:
        yield f"{'Not in the patch' if patch.diff else 'There is no patch'}: {patch.lack}."


def _name(name: str, value: Any) -> str:
    if name == THREADS:
        return words.count(value, "thread")
    if name == LOADER_WORKERS:
        return f"num_workers={value}"
    return ", ".join(words.setting(name, value))


def _listed(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
