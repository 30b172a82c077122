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
from corewise.report.timing import PAUSE_IS

REDRAWN = {
    "model": "dropout gets other masks",
    "layout": "dropout gets other masks",
    "loading": "the data gets other random draws",
    "order": "later epochs are shuffled in another order",
}
UNCOMPARED = {
    "random": "results not compared, since two runs begin from other numbers even when seeded",
    "draws": "results not compared, since no seed gives both the same random draws",
    "shards": "results not compared, since the workers deal out the data in another order",
}
PASSED = {**PAUSE_IS, "epoch": "a second epoch"}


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


def notes(study: Study, winner: Outcome) -> Iterator[str]:
    patch, sites = winner.own.records[0].patch or Patch(), study.work.profile.sites
    if patch.lack:
        yield f"{'Not in the patch' if patch.diff else 'There is no patch'}: {patch.lack}."
    if not (patch.diff and sites):
        return
    ran = [o for o in (*study.outcomes, *study.aside) if o.cell == winner.cell and o.ok]
    records = [record for outcome in ran for record in outcome.own.records if record.patch]
    passed = [name for name in PASSED if any(name in record.passed for record in records)]
    steps = max(record.total_steps for record in records)
    through = f", through {_listed([PASSED[name] for name in passed])}" if passed else ""
    said = (
        f"The gain is that of the patched copy. It ran for {words.count(steps, 'step')}{through}."
    )
    # A library that trains may validate and save with no line of the user's.
    is_a_library = any(one.made and not one.made.is_direct for one in sites.optimizers)
    is_a_library |= any(not call.is_direct for one in sites.models for call in one.calls)
    never = []
    for name in (name for name in PASSED if name not in passed and sites.trains):
        if place := sites.mentions.get(name):
            never.append(f"{PASSED[name]} ({place})")
        elif sites.loaders if name == "epoch" else is_a_library:
            never.append(PASSED[name] if name == "epoch" else f"{PASSED[name]}, if it has that")
    yield f"{said} It never reached {'; '.join(never)}." if never else said


def _name(name: str, value: Any) -> str:
    if name == THREADS:
        return words.count(value, "thread")
    if name == LOADER_WORKERS:
        return f"num_workers={value}"
    return ", ".join(words.setting(name, value))


def _listed(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
