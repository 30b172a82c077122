"""What it takes for the user to move from today's run to a cell."""

from typing import Any, NamedTuple

from corewise.analyse.study import Outcome
from corewise.measure.target import Target
from corewise.plan.cells import layout_of
from corewise.records.cells import Cell, Layout
from corewise.records.modes import MODES
from corewise.records.work import Work
from corewise.settings import SETTINGS, is_costly


class Effort(NamedTuple):
    """Less is easier, and the earlier fields weigh more."""

    needs_other_python: bool
    has_costly_start: bool
    of_mode: int


def effort(cell: Cell, work: Work) -> Effort:
    return Effort(cell.python != work.python, is_costly(cell.settings), MODES[cell.mode].effort)


def needs_code(target: Target, cell: Cell, outcome: Outcome | None) -> bool:
    """Whether it takes more than variables."""
    if not target.reaches_code:
        return False
    work = target.work
    new, old = layout_of(cell, work.today), layout_of(work.default, work.today)
    if MODES[new.mode].engine != MODES[old.mode].engine or new.workers != old.workers:
        return True
    if _settings_in_code(new) != _settings_in_code(old):
        return True
    if new.as_today:
        return False
    if new.loader_workers != (old.loader_workers or 0):
        return True
    if outcome is None:
        return False
    had_loaders = outcome.baseline.records[0].loader_workers > 0
    return had_loaders or bool(outcome.own.read_back.overrides)


def _settings_in_code(layout: Layout) -> dict[str, Any]:
    return {name: value for name, value in layout.settings.items() if SETTINGS[name].needs_code}
