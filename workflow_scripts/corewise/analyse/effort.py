"""What it takes for the user to move from today's run to a cell."""

from typing import Any, NamedTuple

from corewise.analyse.study import Outcome, Study
from corewise.changes import SETTINGS, is_costly
from corewise.changes.base import Start
from corewise.config import variables
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for
from corewise.measure.target import POOL_OWNERS, Target
from corewise.records.cells import Cell, Layout
from corewise.records.modes import MODES
from corewise.records.work import Work


class Effort(NamedTuple):
    """Less is easier, and the earlier fields weigh more."""

    needs_other_python: bool
    has_costly_start: bool
    of_mode: int


def effort(cell: Cell, work: Work) -> Effort:
    return Effort(cell.python != work.python, is_costly(cell.settings), MODES[cell.mode].effort)


def needs_code(target: Target, cell: Cell, outcome: Outcome | None) -> bool:
    """Whether it takes more than variables."""
    work = target.work
    new, old = layout_of(cell, work.today), layout_of(work.default, work.today)
    if target.is_command:
        overrules = outcome is not None and bool(outcome.own.read_back.overrides)
        patch = outcome.own.records[0].patch if outcome else None
        touches_code = changes_for(new).touches_code
        return touches_code or overrules or bool(patch and patch.diff)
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


def equals_today(study: Study, cell: Cell) -> bool:
    """Whether it only spells out how the work runs already, such as the threads that it has."""
    work, default = study.work, study.default
    if default is None or cell.python != work.python:
        return False
    new, old = layout_of(cell, work.today), layout_of(work.default, work.today)
    if MODES[new.mode].engine != MODES[old.mode].engine:
        return False
    if (new.workers, _settings_in_code(new)) != (old.workers, _settings_in_code(old)):
        return False
    if study.target.is_command:
        sites = work.profile.sites
        had = sites.loaders[0].workers if sites and sites.loaders else None
        if changes_for(new).loader_workers not in (None, had):
            return False
    elif new.loader_workers not in (None, default.own.records[0].loader_workers):
        return False
    pools = set(default.own.read_back.adjustable_pools.values())
    has_pools = bool(pools) or study.target.may_import(*POOL_OWNERS)
    if has_pools and new.native_threads is not None and pools != {new.native_threads}:
        return False
    return _variables(study, new) == _variables(study, old)


def _variables(study: Study, layout: Layout) -> dict[str, str | None]:
    """Those that it changes, but for the thread counts."""
    work = study.work
    changed = variables.changes(Start.of(layout, study.machine, work))
    return {name: value for name, value in changed.items() if name not in variables.SET_COUNTS}


def _settings_in_code(layout: Layout) -> dict[str, Any]:
    return {name: value for name, value in layout.settings.items() if SETTINGS[name].needs_code}
