"""Makes cells, and works out their workers and threads. Timing jobs import this file."""

from dataclasses import replace
from typing import Any

from corewise.changes import SETTINGS, each_of
from corewise.records.cells import Cell, Layout
from corewise.records.modes import MODES
from corewise.records.storage import canonical


def make_cell(python: str, mode: str, threads: int = 0, /, **settings: Any) -> Cell:
    """Equal ways to run make equal cells: a setting that changes nothing is dropped."""
    if MODES[mode].counts is None:
        threads = 1 if mode == "serial" else 0
    kept = {
        name: value
        for name, value in settings.items()
        if value != SETTINGS[name].default and SETTINGS[name].bears_on(mode, MODES[mode])
    }
    return Cell(python, mode, threads, canonical(kept))


def with_settings(cell: Cell, /, **settings: Any) -> Cell:
    return make_cell(cell.python, cell.mode, cell.threads, **{**cell.settings, **settings})


def layout_of(cell: Cell, today: Cell) -> Layout:
    """`default` runs as `today` says, with its own settings on top."""
    as_today = cell.mode == "default"
    source = today if as_today else cell
    settings = source.settings
    for name, value in cell.settings.items() if as_today else ():
        settings[name] = settings.get(name, {}) | value if isinstance(value, dict) else value
    layout = Layout(
        mode=source.mode,
        workers=1,
        native_threads=None if as_today and source.mode != "serial" else 1,
        loader_workers=None if as_today else 0,
        settings=settings,
        as_today=as_today,
    )
    for setting, value in each_of(settings):
        layout = setting.arrange(value, layout)
    counted = MODES[source.mode].counts
    count: dict[str, Any] = {counted: source.threads} if counted else {}
    return replace(layout, **count)


def copies_in_memory(cell: Cell, today: Cell) -> int:
    """How many builds of the workload a cell holds."""
    layout = layout_of(cell, today)
    return layout.workers if MODES[layout.mode].has_processes else 1
