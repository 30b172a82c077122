"""Names and numbers as people read them, the same in the terminal, the report and the answer."""

import json
import re
from typing import Any

from corewise.changes import SETTINGS
from corewise.measure.target import Target
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.records.phrases import count as count
from corewise.records.phrases import duration as duration
from corewise.records.phrases import operator as operator
from corewise.records.phrases import rate as rate
from corewise.records.work import Work


def printable(text: str) -> str:
    """Users' text must not move the cursor or change the terminal's colours."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def _value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def setting(name: str, value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}={_value(inner)}" for key, inner in value.items()]
    return [name if value is True else f"{name}={_value(value)}"]


def settings(cell: Cell) -> list[str]:
    return [word for name, value in cell.settings.items() for word in setting(name, value)]


def _in_a_sentence(name: str, value: Any) -> list[str]:
    phrase = SETTINGS[name].phrase(value)
    return [phrase] if phrase else setting(name, value)


def python(cell: Cell, work: Work) -> list[str]:
    """Named only when there are several, and by as little of its path as tells them apart."""
    if len(work.interpreters) < 2:
        return []
    paths = {name: [p for p in name.split("/") if p != "bin"] for name in work.interpreters}
    for length in range(1, max(map(len, paths.values())) + 1):
        endings = {name: "/".join(parts[-length:]) for name, parts in paths.items()}
        if len(set(endings.values())) == len(paths):
            return [endings[cell.python]]
    return [cell.python]


def describe(cell: Cell, target: Target | None = None) -> str:
    """For sentences: "2 processes + ONNX Runtime"."""
    mode = MODES[cell.mode]
    changes = [word for pair in cell.settings.items() for word in _in_a_sentence(*pair)]
    if target and mode.counts == "workers" and not target.workers_share_work:
        way = ["1 copy" if cell.threads == 1 else f"{cell.threads} copies"]
    elif changes and (cell.mode == "default" or _has_todays_threads(cell, target)):
        way = []
    else:
        way = [count(cell.threads, mode.unit) if mode.counts else mode.unit]
    interpreter = python(cell, target.work) if target else []
    return " on ".join([" + ".join([*way, *changes]), *interpreter])


def _has_todays_threads(cell: Cell, target: Target | None) -> bool:
    sites = target.work.profile.sites if target else None
    return sites is not None and (cell.mode, cell.threads) == ("intra_op", sites.threads)


def label(cell: Cell, work: Work) -> str:
    """In the config's words: "multiprocessing 2, channels_last"."""
    way = f"{cell.mode} {cell.threads}" if MODES[cell.mode].counts else cell.mode
    return ", ".join([way, *settings(cell), *python(cell, work)])


def brief(cell: Cell, work: Work, threads: bool = True) -> str:
    """For charts and tables: "2 processes, tcmalloc"."""
    mode = MODES[cell.mode]
    way = "as it is" if cell.mode == "default" else mode.unit
    if mode.counts:
        way = count(cell.threads, mode.unit) if threads else mode.units
    changes = [word for name, value in cell.settings.items() for word in _briefly(name, value)]
    return ", ".join([way, *changes, *python(cell, work)])


def _briefly(name: str, value: Any) -> list[str]:
    """No two settings share a value, so that alone tells which is meant."""
    return [value] if isinstance(value, str) else setting(name, value)


def title(work: Work) -> str:
    params = json.loads(work.params)
    swept = ", ".join(f"{name}={_value(params[name])}" for name in work.swept)
    name, command = work.name, " ".join(str(work.command).split())
    is_cut_in_a_word = command.startswith(name) and command[len(name) : len(name) + 1].strip()
    if is_cut_in_a_word and " " in name:  # a default name is the start of its command
        name = f"{name.rpartition(' ')[0]} …"
    return f"{name} ({swept})" if swept else name
