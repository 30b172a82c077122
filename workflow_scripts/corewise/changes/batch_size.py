"""Another batch size for inference. That is other work, so it is shown and never recommended."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from corewise.changes.base import Setting, Situation, Start
from corewise.changes.runtime import SETTING as RUNTIME
from corewise.records.cells import Layout
from corewise.records.errors import SkipError
from corewise.runtimes.batches import other_sizes, restacked

ARGUMENT = "batch_size"
# A trial takes about ten steps.
MOST_STEP_S = 0.4


class BatchSize(Setting):
    about = "Another batch size for inference; it is shown, and never recommended."
    values = "count"
    default = None
    rank = 2
    may_raise = True
    reaches_scripts = False
    is_other_work = True

    def require(self, value: int, start: Start) -> None:
        if start.shape == "training":
            raise SkipError("another batch size trains to other weights; use `sweep` to see that")

    def arguments(self, value: int, function: Callable[..., Any]) -> dict[str, Any]:
        return {ARGUMENT: value} if ARGUMENT in inspect.signature(function).parameters else {}

    def on_task(self, value: int, task: Any, arguments: dict[str, Any]) -> None:
        is_given = arguments.get(ARGUMENT) == value
        if task.shape == "steps" and not (is_given and task.items):
            raise SkipError(f'a step function needs an argument `{ARGUMENT}`, and to state "items"')
        if is_given:
            return
        if task.items is not None or task.loader.get("batch_sampler") is not None:
            raise SkipError(f"it sizes its own batches; give the function an argument `{ARGUMENT}`")
        if task.shape == "dataset":
            task.batch_size = value
        else:
            task.inputs = restacked(self.torch(), task.inputs, value, task.model)

    def trials(self, situation: Situation) -> Sequence[int]:
        profile = situation.profile
        today = profile.batch_size
        return other_sizes(today, MOST_STEP_S / max(profile.step_s, 1e-9)) if today else []

    def suits(self, value: int, layout: Layout, situation: Situation) -> bool:
        """Most models need an export of their own for a batch of one."""
        return value > 1 or RUNTIME.name not in layout.settings


SETTING = BatchSize()
