"""Another batch size for inference. That is other work, so it is shown and never recommended."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from corewise.changes.base import Setting, Start
from corewise.records.errors import SkipError

ARGUMENT = "batch_size"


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
            task.inputs = _restacked(self.torch(), task.inputs, value, task.model)


def _restacked(torch: Any, inputs: Any, size: int, model: Any) -> Any:
    """The same samples, repeated or cut to `size`. The first tensor tells how many there are."""
    from torch.utils import _pytree

    if any(getattr(layer, "batch_first", True) is False for layer in model.modules()):
        raise SkipError("its samples may not be the first dimension of its inputs")
    count = len(next(filter(torch.is_tensor, _pytree.tree_leaves(inputs))))

    def stacked(tensor: Any) -> Any:
        return tensor[torch.arange(size) % count] if tensor.shape[:1] == (count,) else tensor

    return _pytree.tree_map_only(torch.Tensor, stacked, inputs)


SETTING = BatchSize()
