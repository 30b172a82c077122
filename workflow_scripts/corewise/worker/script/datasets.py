"""What can be told of a dataset without reading from it."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import logging
import random
import types
from collections.abc import Iterator, Mapping
from typing import Any

from corewise.worker.script.shared_state import globals_used

# A Subset of a ConcatDataset of datasets has its transforms' own values this deep.
MOST_DEPTH = 8
# Of a long list, so many are looked at, and fewer the deeper it lies.
MOST_PARTS = 16
PLAIN = (int, float, str, bytes, bool, type(None))
NO_STATE = (types.ModuleType, type, types.FunctionType, types.BuiltinFunctionType, logging.Logger)


def state_of(dataset: Any) -> int:
    """It changes when the dataset does, or a global variable that its methods use."""
    with contextlib.suppress(Exception):  # it may hold anything
        return hash((_state(dataset, 0, set()), _state(globals_of(dataset), 0, set())))
    return 0


def globals_of(dataset: Any) -> dict[str, Any]:
    used = (item for method in _own_methods(dataset) for item in globals_used(method).items())
    return {name: value for name, value in used if not isinstance(value, NO_STATE)}


def may_shard(dataset: Any, init_function: Any) -> bool:
    """Whether its code asks how many workers there are. Its batches show whether it uses that."""
    for code in (*_own_classes(dataset), getattr(init_function, "func", init_function)):
        with contextlib.suppress(OSError, TypeError):
            source = inspect.getsource(inspect.getmodule(code) or code)
            if "get_worker_info(" in source and ".num_workers" in source:
                return True
    return False


def _own_classes(dataset: Any) -> list[type]:
    others = ("torch.", "typing", "builtins", "abc")
    return [kind for kind in type(dataset).__mro__ if not kind.__module__.startswith(others)]


def _own_methods(dataset: Any) -> Iterator[Any]:
    for kind in _own_classes(dataset):
        for name, method in vars(kind).items():
            if isinstance(method, types.FunctionType) and name != "__init__":
                yield method


def _state(value: Any, depth: int, known: set[int]) -> Any:
    if isinstance(value, PLAIN):
        return repr(value) if isinstance(value, float) else value  # NaN's hash is its address
    if depth > MOST_DEPTH or id(value) in known or isinstance(value, NO_STATE):
        return id(value)
    known.add(id(value))
    if hasattr(type(value), "_version"):  # a tensor counts the changes made in place
        return id(value), 0 if value.is_inference() else value._version
    if hasattr(type(value), "flat"):  # an array
        return id(value), value.flat[:: max(1, value.size // MOST_PARTS)].tobytes()
    if hasattr(type(value), "bit_generator"):  # NumPy's, which a dataset may make at its first item
        return repr(value.bit_generator.state)
    if isinstance(value, random.Random):
        return value.getstate()
    most = max(2, MOST_PARTS - 2 * depth)
    if isinstance(value, (list, tuple)):
        size, parts = len(value), value[:: max(1, len(value) // most)]
    elif isinstance(value, (Mapping, set)):
        items = value.values() if isinstance(value, Mapping) else value
        size, parts = len(value), list(itertools.islice(items, most))
    else:
        size, parts = id(value), list(getattr(value, "__dict__", {}).values())
    return size, *(_state(part, depth + 1, known) for part in parts)
