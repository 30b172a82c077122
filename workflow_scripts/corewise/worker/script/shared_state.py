"""Finds what a dataset holds that loader workers could neither share nor copy."""

from __future__ import annotations

import contextlib
import dis
import functools
import io
import itertools
import types
from collections.abc import Iterator, Mapping
from typing import Any

from corewise.worker.own_code import is_own

# A Subset of a ConcatDataset of datasets has its transforms' own values this deep.
MOST_DEPTH = 10
# Of a long list or mapping, the first few stand for the rest.
MOST_PARTS = 8
MOST_LOOKED_AT = 5000
GENERATOR = "a random generator of its own, `{}`, so workers would repeat each other's draws"
CONNECTION = "an open file or connection, `{}`, so workers would move each other's place in it"
ITERATOR = "an iterator, `{}`, so each worker would take the same items from its own copy"
QUEUE = "a queue or a thread, `{}`, which would not run on in a worker"
# By a class's top package and its name.
KINDS = {
    **dict.fromkeys(("numpy.Generator", "numpy.RandomState", "numpy.BitGenerator"), GENERATOR),
    **dict.fromkeys(("_random.Random", "torch.Generator"), GENERATOR),
    **dict.fromkeys(("sqlite3.Connection", "sqlite3.Cursor", "_socket.socket"), CONNECTION),
    **dict.fromkeys(("h5py.File", "cv2.VideoCapture", "decord.VideoReader"), CONNECTION),
    **dict.fromkeys(("psycopg.Connection", "psycopg2.connection", "av.Container"), CONNECTION),
    **dict.fromkeys(("queue.Queue", "threading.Thread"), QUEUE),
}


def held_by(dataset: Any, collate: Any = None) -> str:
    """What it is and why that matters, to follow "its dataset holds"; empty if there is none."""
    with contextlib.suppress(Exception):  # it may hold anything
        values = _reached([("dataset", dataset), ("collate_fn", collate)])
        for name, value in itertools.islice(values, MOST_LOOKED_AT):
            if value is not dataset and (about := _hazard(value)):
                return about.format(name)
    return ""


def attributes_read(dataset: Any) -> list[str]:
    """The names of the attributes, its own or its parts', that making an item may read."""
    with contextlib.suppress(Exception):
        values = itertools.islice(_reached([("dataset", dataset)]), MOST_LOOKED_AT)
        return sorted({name for _, value in values for name in _used_attributes(value)})
    return []


def globals_used(function: Any) -> dict[str, Any]:
    steps = (step for code in _codes(function.__code__) for step in dis.get_instructions(code))
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def _hazard(value: Any) -> str:
    for kind in type(value).__mro__:
        if about := KINDS.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}"):
            return about
    if isinstance(value, io.IOBase):
        is_in_memory = isinstance(value, (io.BytesIO, io.StringIO))
        return "" if is_in_memory or value.closed or not value.readable() else CONNECTION
    return ITERATOR if isinstance(value, Iterator) else ""


def _reached(starts: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Each value that their code can get at, with its name, the nearest first."""
    waiting, known = [(name, value, 0) for name, value in starts], set()
    for name, value, depth in waiting:
        if id(value) not in known and not isinstance(value, (types.ModuleType, type)):
            known.add(id(value))
            yield name, value
            if depth < MOST_DEPTH:
                waiting += [(part, one, depth + 1) for part, one in _parts(name, value)]


def _parts(name: str, value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, (list, tuple, dict)):
        items = value.values() if isinstance(value, Mapping) else value
        return [(name, one) for one in itertools.islice(items, MOST_PARTS)]
    if isinstance(value, functools.partial):
        return [(name, one) for one in (value.func, *value.args, *value.keywords.values())]
    if isinstance(value, types.FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or ())
        enclosed = [(part, cell.cell_contents) for part, cell in cells]
        return enclosed + (list(globals_used(value).items()) if _is_users(value) else [])
    if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        return [(name, value.__self__)]
    own = [(name, method) for method in _methods(value.__class__) if _is_users(method)]
    return [*_used_attributes(value).items(), *own]


def _used_attributes(value: Any) -> dict[str, Any]:
    """One that only `__init__` names, such as the generator that made the data, is never read."""
    kind: Any = type(value)
    if isinstance(value, types.FunctionType) or kind.__module__.startswith("logging"):
        return {}
    held = {name: one for name, one in vars(kind).items() if not callable(one)}
    held |= getattr(value, "__dict__", {})
    used = _attribute_names(kind)
    return {name: one for name, one in held.items() if name in used or not used}


@functools.cache
def _attribute_names(kind: type) -> set[str]:
    codes = (code for method in _methods(kind) for code in _codes(method.__code__))
    return {name for code in codes for name in code.co_names}


@functools.cache
def _methods(kind: type) -> list[Any]:
    members = (item for above in kind.__mro__ for item in vars(above).items())
    plain = (getattr(one, "fget", one) for name, one in members if name != "__init__")
    return [one for one in plain if isinstance(one, types.FunctionType)]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    """With those of its comprehensions and lambdas."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _is_users(function: Any) -> bool:
    return is_own(function.__code__.co_filename)
