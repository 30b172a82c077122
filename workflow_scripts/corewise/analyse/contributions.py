"""What each of a cell's changes adds, as far as the trials that differ only in it can tell."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from corewise.analyse.study import Outcome, Study
from corewise.plan.cells import layout_of
from corewise.plan.changes import changes_for
from corewise.records.cells import Cell
from corewise.records.changes import LOADER_WORKERS, THREADS
from corewise.records.modes import MODES
from corewise.settings import SETTINGS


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
    if asked.threads is not None and {pools.get("torch"), *pools.values()} - {None, asked.threads}:
        found[THREADS] = asked.threads
    return found


def contributions(study: Study, winner: Outcome) -> list[Contribution]:
    """The largest first. Their product is the winner's gain."""
    wanted, total = changes_in(study, winner.cell), winner.ratio.value
    ran = (outcome for outcome in study.cells if outcome.ok)
    tried = [(changes_in(study, outcome.cell), outcome.ratio.value) for outcome in ran]
    tried.append((changes_in(study, study.work.serial), 1.0))
    known = {}
    for name, value in wanted.items():
        gains = [
            with_it / without
            for changes, with_it in tried
            for others, without in tried
            if name not in others and changes == {**others, name: value}
            if others.items() <= wanted.items()
        ]
        if gains:
            known[name] = statistics.geometric_mean(gains)
    # The final rounds know the whole better than any trial knows a part. So the parts that were
    # not timed, or else the largest, get what the others leave.
    rest = [name for name in wanted if name not in known] or sorted(known, key=known.__getitem__)[
        -1:
    ]
    found = [Contribution({n: wanted[n]}, gain) for n, gain in known.items() if n not in rest]
    if rest:
        left = total / math.prod(one.gain for one in found)
        found.append(Contribution({name: wanted[name] for name in rest}, left))
    return sorted(found, key=lambda one: -one.gain)


def relieved_by(cell: Cell) -> set[str]:
    by_settings = (cause for name in cell.settings for cause in SETTINGS[name].relieves)
    return {*MODES[cell.mode].relieves, *by_settings}
