"""The changes that were never timed. While there are any, there may be a gain."""

from corewise.analyse.effort import equals_today
from corewise.analyse.study import Study
from corewise.changes.base import Odds
from corewise.records.cells import Cell
from corewise.tune.moves import Move, Moves


def likely(study: Study) -> list[Cell]:
    """In the tuner's order. A script's long shots are left out: it seldom has time for them all."""
    moves = Moves(study)
    hopes = [one for one in moves.cheap() if one.odds is not Odds.LONG or not moves.is_rehearsed]
    return _untried(study, moves, hopes)


def costly(study: Study) -> list[Cell]:
    """The changes that a tuner makes last, if it has the time."""
    moves = Moves(study)
    return _untried(study, moves, moves.costly())


def _untried(study: Study, moves: Moves, asked: list[Move]) -> list[Cell]:
    chosen = next((final.cell for final in study.stage("confirm")), moves.base)
    of_use = [one for one in asked if moves.applied(frozenset({one}), chosen) != chosen]
    cells = [one.cell for one in of_use if moves.may_be_adopted([one])]
    return [cell for cell in cells if not (equals_today(study, cell) or _was_tried(study, cell))]


def _was_tried(study: Study, cell: Cell) -> bool:
    """A setting counts as tried on any layout, and a layout with any settings."""
    timed = [o.cell for o in study.outcomes if not (o.failure and o.failure.out_of_time)]
    if cell.mode == "default":
        return any(other.settings | cell.settings == other.settings for other in timed)
    if cell.mode == "serial":
        return True  # it is every round's baseline
    return any((other.mode, other.threads) == (cell.mode, cell.threads) for other in timed)
