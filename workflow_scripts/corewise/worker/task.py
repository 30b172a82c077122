"""Calls a workload's function and makes sense of what it returns."""

from __future__ import annotations

import importlib
import importlib.util
import os
import random
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from corewise.records.errors import CellError

KEYS_BY_SHAPE = {
    "steps": ({"step"}, {"async_step", "items", "model", "score"}),
    "training": ({"model", "dataset", "batch_size", "optimizer"}, {"loss", "loader", "items"}),
    "dataset": ({"model", "dataset", "batch_size"}, {"loader", "items", "score"}),
    "inputs": ({"model", "inputs"}, {"items", "score"}),
}
TELLTALES = {"step": "steps", "optimizer": "training", "dataset": "dataset", "inputs": "inputs"}
COUNTS = ("items", "batch_size")

SEEDERS: dict[str, Callable[[Any], None]] = {
    "numpy": lambda numpy: numpy.random.seed(0),
    "torch": lambda torch: torch.manual_seed(0),
}


@dataclass
class Task:
    """What a workload returned. Settings may replace `model`."""

    shape: str
    step: Callable[[], Any] | None = None
    async_step: Callable[[], Any] | None = None
    items: int | None = None
    model: Any = None
    inputs: Any = None
    dataset: Any = None
    batch_size: int = 1
    loader: dict[str, Any] = field(default_factory=dict)
    optimizer: Any = None
    loss: Any = None
    score: Callable[[Any], float] | None = None


def seed() -> None:
    random.seed(0)
    for library, seeder in SEEDERS.items():
        if library in sys.modules:
            seeder(sys.modules[library])


def find_function(use: str) -> Callable[..., Any]:
    """Import `file.py:function` or `package.module:function`, as a script beside it would."""
    source, _, name = use.rpartition(":")
    sys.path.insert(0, os.getcwd())
    module = _import_file(source) if source.endswith(".py") else importlib.import_module(source)
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise CellError(f'{source} has no function "{name}"')
    return function


def _import_file(source: str) -> Any:
    folder, filename = os.path.split(os.path.abspath(source))
    sys.path.insert(0, folder)
    # Under its own name, its classes can be unpickled in other processes.
    name = filename[: -len(".py")]
    if name in sys.modules or "." in name:
        name = "corewise_workload"
    spec = importlib.util.spec_from_file_location(name, os.path.join(folder, filename))
    if spec is None or spec.loader is None:
        raise CellError(f"cannot import {source}")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Bytecode is validated by size and whole seconds, so it can hide a quick edit.
    with open(source, "rb") as file:
        exec(
            compile(file.read(), os.path.join(folder, filename), "exec", dont_inherit=True),
            vars(module),
        )
    return module


def as_task(returned: Any) -> Task:
    given = {"step": returned} if callable(returned) else returned
    shape = next(shape for key, shape in TELLTALES.items() if key in given)
    stated = {key: value for key, value in given.items() if value is not None}
    counts = {key: int(stated[key]) for key in COUNTS if key in stated}
    return Task(shape, **{**stated, **counts})


def check_returned(returned: Any) -> None:
    if hasattr(returned, "state_dict"):
        raise CellError('the workload returned a bare model; return {"model": m, "inputs": x}')
    if callable(returned):
        return
    keys = set(returned) if isinstance(returned, Mapping) else set()
    shape = next((shape for key, shape in TELLTALES.items() if key in keys), None)
    if shape is None:
        raise CellError(
            f"the workload returned {sorted(map(str, keys)) or type(returned).__name__}; it must "
            'return a function, or a dict with "step", with "model" and "inputs", '
            'or with "model", "dataset" and "batch_size"'
        )
    required, optional = KEYS_BY_SHAPE[shape]
    if required - keys:
        raise CellError(f"the workload's dict lacks {sorted(required - keys)}")
    if keys - required - optional:
        raise CellError(
            f"the workload's dict has {sorted(map(str, keys - required - optional))}; "
            f"beside {sorted(required)} it may only hold {sorted(optional)}"
        )
    given = {key: value for key, value in returned.items() if value is not None or key in required}
    for key in COUNTS:
        value = given.get(key, 1)
        if not hasattr(value, "__int__") or int(value) != value or value < 1:
            raise CellError(f'the workload\'s "{key}" must be a whole number from 1, not {value!r}')
    if "score" in given and not (callable(given["score"]) and "model" in given):
        raise CellError('the workload\'s "score" must be a function that takes its "model"')
