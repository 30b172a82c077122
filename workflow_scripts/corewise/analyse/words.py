"""Names and numbers as people read them, the same in the terminal, the report and the advice."""

import json
from typing import Any

from corewise.plan.cells import Cell, Work
from corewise.plan.modes import MODES


def count(number: float, unit: str) -> str:
    plural = "" if number == 1 else "es" if unit.endswith("s") else "s"
    return f"{number:,g} {unit}{plural}"


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def settings(cell: Cell) -> list[str]:
    named = []
    for name, value in cell.options.items():
        if isinstance(value, dict):
            named += [f"{key}={_value(inner)}" for key, inner in value.items()]
        else:
            named.append(name if value is True else f"{name}={_value(value)}")
    return named


def python(cell: Cell, work: Work) -> list[str]:
    """Named only when there are several, and by as little of its path as tells them apart."""
    if len(work.interpreters) < 2:
        return []
    paths = {name: [p for p in name.split("/") if p != "bin"] for name in work.interpreters}
    length = next(
        (n for n in range(1, 9) if len({tuple(p[-n:]) for p in paths.values()}) == len(paths)), 0
    )
    return ["/".join(paths[cell.python][-length:]) if length else cell.python]


def describe(cell: Cell, work: Work | None = None) -> str:
    """For sentences: "2 processes + channels_last"."""
    mode, changes = MODES[cell.mode], settings(cell)
    way = [count(cell.threads, mode.unit) if mode.counts else mode.unit]
    if work and work.command and mode.counts == "workers":
        way = [f"{cell.threads} {'copy' if cell.threads == 1 else 'copies'}"]
    elif cell.mode == "default" and changes:
        way = []
    return " on ".join([" + ".join([*way, *changes]), *(python(cell, work) if work else [])])


def label(cell: Cell, work: Work, threads: bool = True) -> str:
    """For tables and legends, in the config's words: "multiprocessing 2, channels_last"."""
    way = f"{cell.mode} {cell.threads}" if threads and MODES[cell.mode].counts else cell.mode
    return ", ".join([way, *settings(cell), *python(cell, work)])


def title(work: Work) -> str:
    params = json.loads(work.params)
    swept = ", ".join(f"{name}={_value(params[name])}" for name in work.swept)
    return f"{work.name} ({swept})" if swept else work.name


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    for unit, size, from_s in (
        ("h", 3600, 7200),
        ("min", 60, 120),
        ("s", 1, 1),
        ("ms", 1e-3, 1e-3),
    ):
        if seconds >= from_s:
            value = seconds / size
            return f"{value:.0f} {unit}" if value >= 10 else f"{value:.1f} {unit}"
    return f"{seconds * 1e6:.3g} µs"
