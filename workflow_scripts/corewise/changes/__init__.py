"""One file a setting, found by looking: its name is the file's, and it ends in `SETTING = ...`.

Workers load these, so they keep to Python 3.9 and import only the standard library.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from corewise.changes.base import Setting, StartCost
from corewise.changes.rewriting import Rewriting

FRAMEWORK = ("base", "patterns", "rewriting")


def _find() -> dict[str, Setting]:
    files = sorted(os.listdir(os.path.dirname(__file__)))
    names = [name.removesuffix(".py") for name in files if name.endswith(".py")]
    found: list[Setting] = [
        importlib.import_module(f"{__name__}.{name}").SETTING
        for name in names
        if name not in FRAMEWORK and not name.startswith(("_", "."))
    ]
    found.sort(key=lambda setting: setting.rank)
    return {setting.name: setting for setting in found}


SETTINGS = _find()
REWRITINGS = [one for one in SETTINGS.values() if isinstance(one, Rewriting)]


def each_of(values: Mapping[str, Any]) -> Iterator[tuple[Setting, Any]]:
    """The settings that have a value, with it, in the order in which they are applied."""
    for name, setting in SETTINGS.items():
        if name in values:
            yield setting, values[name]


def start_cost(values: Mapping[str, Any]) -> StartCost:
    """What these settings together add to a round."""
    costs = [setting.start_cost for setting, _ in each_of(values)]
    return StartCost(sum(cost.cold_s for cost in costs), sum(cost.warm_s for cost in costs))


def is_costly(values: Mapping[str, Any]) -> bool:
    """Whether these settings build something at the start, and keep a cache of it."""
    return start_cost(values).cold_s > 0


def replaces_kernels(values: Mapping[str, Any]) -> bool:
    return any(setting.replaces_kernels for setting, _ in each_of(values))


def is_lossy(values: Mapping[str, Any]) -> bool:
    return any(setting.changes_results for setting, _ in each_of(values))


def is_other_work(values: Mapping[str, Any]) -> bool:
    return any(setting.is_other_work for setting, _ in each_of(values))
