"""The words for a change to a script: its parts and its notes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from corewise.analyse.study import Outcome, Study
from corewise.changes import SETTINGS, each_of
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for
from corewise.records.cells import Cell
from corewise.records.changes import LOADER_WORKERS, THREADS
from corewise.records.edits import Patch
from corewise.report import words


@dataclass(frozen=True)
class ChangeInWords:
    what: str
    places: list[str]
    gain: float | None
    """Of a step. It is known only of a change that was timed alone."""

    remark: str = ""

    @property
    def in_full(self) -> str:
        return f"{self.what} ({self.remark})" if self.remark else self.what

    def to_json(self) -> dict[str, Any]:
        return {"change": self.what, "places": self.places, "gain": self.gain}


def parts(study: Study, winner: Outcome) -> list[ChangeInWords]:
    patch, changes = winner.own.records[0].patch or Patch(), _changes_in(study, winner.cell)
    sites = study.work.profile.sites
    remarks = {one.name: one.remark(sites) for one, _ in each_of(winner.cell.settings) if sites}
    gain = winner.step_gain if len(changes) == 1 else None
    return [
        ChangeInWords(_name(name, value), patch.places.get(name, []), gain, remarks.get(name, ""))
        for name, value in changes.items()
    ]


def names(study: Study, cell: Cell) -> list[str]:
    return [_name(name, value) for name, value in _changes_in(study, cell).items()]


def _changes_in(study: Study, cell: Cell) -> dict[str, Any]:
    """What it does otherwise than the script does today."""
    work, sites = study.work, study.work.profile.sites
    asked = changes_for(layout_of(cell, work.today))
    found = {n: value for n, value in cell.settings.items() if n != "threads_per_worker"}
    had = sites.loaders[0].workers if sites and sites.loaders else None
    if asked.loader_workers not in (None, had):
        found = {LOADER_WORKERS: asked.loader_workers, **found}
    pools = study.default.own.read_back.adjustable_pools if study.default else {}
    todays = {pools["torch"]} if "torch" in pools else set(pools.values())
    if asked.threads is not None and todays - {asked.threads}:
        found[THREADS] = asked.threads
    return found


def notes(winner: Outcome) -> Iterator[str]:
    patch = winner.own.records[0].patch or Patch()
    if patch.lack:
        yield f"{'Not in the patch' if patch.diff else 'There is no patch'}: {patch.lack}."


def _name(name: str, value: Any) -> str:
    if name == THREADS:
        return words.count(value, "thread")
    if name == LOADER_WORKERS:
        return words.count(value, "loader worker") if value else "no loader workers"
    return SETTINGS[name].phrase(value) or ", ".join(words.setting(name, value))
