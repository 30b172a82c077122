"""The likely changes that were never timed. While there are any, there may be a gain."""

from corewise.analyse.study import Outcome, Study
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.search import proposals
from corewise.search.space import Space
from corewise.search.steps import proposed
from corewise.settings import SETTINGS, is_costly


def likely(study: Study) -> list[Cell]:
    """The tuner's first trials, in its order, but for those that it could not recommend."""
    allowed = study.work.goal.allow

    def may_win(cell: Cell) -> bool:
        lossy = {name for name in cell.settings if SETTINGS[name].changes_results}
        if MODES[cell.mode].changes_results:
            lossy.add(cell.mode)
        return lossy.issubset(allowed)

    base, cells = Space.of(study).base, filter(may_win, proposed(study, proposals.singles))
    return [cell for cell in cells if not _was_tried(study, cell, base)]


def costly(study: Study) -> list[Cell]:
    """Those that a tuner makes last, if it has the time."""
    if any(is_costly(o.cell.settings) and not _ran_out(o) for o in study.outcomes):
        return []
    return proposed(study, proposals.costly_changes)


def _was_tried(study: Study, cell: Cell, base: Cell) -> bool:
    """A setting counts as tried on any layout, and a layout with any settings."""
    change = [item for item in cell.settings.items() if item not in base.settings.items()]
    is_setting = (cell.mode, cell.threads) == (base.mode, base.threads) and bool(change)
    others = [outcome.cell for outcome in study.outcomes if not _ran_out(outcome)]
    if is_setting:
        return any(all(item in other.settings.items() for item in change) for other in others)
    if cell.mode == "serial":
        return True  # it is every round's baseline
    return any((other.mode, other.threads) == (cell.mode, cell.threads) for other in others)


def _ran_out(outcome: Outcome) -> bool:
    return outcome.failure is not None and outcome.failure.out_of_time
