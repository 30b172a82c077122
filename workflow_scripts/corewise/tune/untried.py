"""The likely changes that were never timed. While there are any, there may be a gain."""

from dataclasses import replace

from corewise.analyse.objections import lossy_parts
from corewise.analyse.study import Study
from corewise.analyse.whole_job import WholeJob
from corewise.changes import is_costly
from corewise.changes.base import Odds
from corewise.config.cells import make_cell
from corewise.records.cells import Cell
from corewise.tune import proposals
from corewise.tune.bets import Bets
from corewise.tune.space import Space
from corewise.tune.steps import proposed


def likely(study: Study) -> list[Cell]:
    """The tuner's first trials, in its order, but for those that it could not recommend."""
    if study.stage("screen"):
        moves = Bets(study).exact()
        return [
            move.cell
            for move in moves
            if move.odds is not Odds.LONG and not _was_tried(study, move.cell)
        ]
    base = Space.of(study).base
    on_base = [cell for cell in proposed(study, proposals.exports) if cell.mode == base.mode]
    cells = [_as_change(cell, base) for cell in (*on_base, *proposed(study, proposals.singles))]
    allowed = [cell for cell in cells if lossy_parts(cell).issubset(study.work.goal.allow)]
    return [cell for cell in allowed if not _was_tried(study, cell)]


def costly(study: Study) -> list[Cell]:
    """The changes that a tuner makes last, if it has the time."""
    changes = [
        make_cell(cell.python, "default", **{name: value})
        for cell in proposed(study, proposals.costly_changes)
        for name, value in cell.settings.items()
        if is_costly({name: value})
    ]
    return [cell for cell in changes if not _was_tried(study, cell)]


def not_installed(study: Study) -> list[str]:
    """The packages for those ways to run the model that the interpreter lacks."""
    lacks = study.work.interpreters[study.work.python].lacks
    space = Space.of(study)
    space = replace(space, reaches_code=space.reaches_code or WholeJob(study).is_mapped)
    return list(dict.fromkeys(one for way in space.replacements() for one in lacks(way)))


def _as_change(cell: Cell, base: Cell) -> Cell:
    """A setting on today's layout becomes `default` with that setting."""
    if (cell.mode, cell.threads) != (base.mode, base.threads) or cell == base:
        return cell
    new = {name: value for name, value in cell.settings.items() if base.settings.get(name) != value}
    return make_cell(cell.python, "default", **new)


def _was_tried(study: Study, cell: Cell) -> bool:
    """A setting counts as tried on any layout, and a layout with any settings."""
    timed = [o.cell for o in study.outcomes if not (o.failure and o.failure.out_of_time)]
    if cell.mode == "default":
        return any(other.settings | cell.settings == other.settings for other in timed)
    if cell.mode == "serial":
        return True  # it is every round's baseline
    return any((other.mode, other.threads) == (cell.mode, cell.threads) for other in timed)
