"""What each of a cell's changes adds, as far as the trials that differ only in it can tell."""

import math
from dataclasses import dataclass
from typing import Any

import numpy

from corewise.analyse.ranking import throughput
from corewise.analyse.study import Outcome, Study
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for
from corewise.records.cells import Cell
from corewise.records.changes import LOADER_WORKERS, THREADS
from corewise.records.modes import MODES
from corewise.settings import SETTINGS

# Two single rounds seldom differ by more. Trials that are further from the final rounds have
# missed something, and cannot say which change it belongs to.
MOST_DISAGREEMENT = 1.6


@dataclass(frozen=True)
class Contribution:
    changes: dict[str, Any]
    """One; or several that were never timed apart."""
    gain: float


def changes_in(study: Study, cell: Cell) -> dict[str, Any]:
    """What it does otherwise than the script does today."""
    work, sites = study.work, study.work.profile.sites
    layout = layout_of(cell, work.today)
    asked = changes_for(layout, sites)
    found = {n: value for n, value in cell.settings.items() if n != "threads_per_worker"}
    had = sites.loaders[0].workers if sites and sites.loaders else None
    if asked.loader_workers not in (None, had):
        found = {LOADER_WORKERS: asked.loader_workers, **found}
    pools = study.default.own.read_back.adjustable_pools if study.default else {}
    todays = {pools["torch"]} if "torch" in pools else set(pools.values())
    if asked.threads is not None and todays - {asked.threads}:
        found[THREADS] = asked.threads
    return found


def contributions(study: Study, winner: Outcome) -> list[Contribution]:
    """The largest first. Their product is the winner's gain.

    Each trial that holds some of the winner's changes, and no other, is taken as the product of
    their gains. Changes that no trial parted stay together.
    """
    wanted, today = changes_in(study, winner.cell), study.default
    trials = [
        (changes.keys(), math.log(throughput(outcome, study.work).value / today.ratio.value))
        for outcome in study.cells
        if today and outcome.ok and (changes := changes_in(study, outcome.cell))
        if changes.items() <= wanted.items() and _is_whole(changes, wanted)
    ]
    total = math.log(winner.ratio.value)
    of_all = [gain for names, gain in trials if names == wanted.keys()]
    if wanted and any(abs(gain - total) > math.log(MOST_DISAGREEMENT) for gain in of_all):
        return [Contribution(wanted, winner.ratio.value)]
    trials.append((wanted.keys(), total))
    groups: dict[tuple[bool, ...], dict[str, Any]] = {}
    for name, value in wanted.items():
        groups.setdefault(tuple(name in names for names, _ in trials), {})[name] = value
    if not groups:
        return []
    held = numpy.array(list(groups), dtype=float).T
    gains = numpy.linalg.lstsq(held, [gain for _, gain in trials], rcond=None)[0]
    # The final rounds know the whole better than the trials do.
    gains += (total - gains.sum()) * abs(gains) / abs(gains).sum()
    found = map(Contribution, groups.values(), map(math.exp, gains))
    return sorted(found, key=lambda one: -one.gain)


def _is_whole(changes: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """Fewer threads only make room for loader workers, and mean nothing without them."""
    pair = {THREADS, LOADER_WORKERS}
    return not pair <= wanted.keys() or len(pair & changes.keys()) != 1


def relieved_by(cell: Cell) -> set[str]:
    by_settings = (cause for name in cell.settings for cause in SETTINGS[name].relieves)
    return {*MODES[cell.mode].relieves, *by_settings}
