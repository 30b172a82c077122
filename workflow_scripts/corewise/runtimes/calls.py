"""One call of a module: what it was given, and what it gave."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any


class NotCoveredError(Exception):
    """Why a model, or one call of it, stays in torch."""


def form_of(value: Any, tensors: list[Any], tensor_class: type) -> Any:
    """All of a value but its tensors' sizes and contents. Those are appended to `tensors`."""
    if isinstance(value, tensor_class):
        tensors.append(value)
        return tensors[-1].dtype
    if isinstance(value, (tuple, list)):
        return type(value), *[form_of(part, tensors, tensor_class) for part in value]
    if isinstance(value, dict):
        parts = [form_of(part, tensors, tensor_class) for part in value.values()]
        return type(value), tuple(value), *parts
    if value is None or isinstance(value, (bool, int, float, str)):
        return repr(value)
    raise NotCoveredError(f"it is called with a {type(value).__name__}")


class Parts:
    """A copy of the tensors in a value, and the way to put others in their places."""

    def __init__(self, value: Any) -> None:
        import torch
        from torch.utils import _pytree

        self.leaves, self.tree = _pytree.tree_flatten(value)
        self.places = [at for at, leaf in enumerate(self.leaves) if torch.is_tensor(leaf)]
        self.others = [leaf for leaf in self.leaves if not torch.is_tensor(leaf)]
        self.has_gradients = any(self.leaves[at].requires_grad for at in self.places)
        self.is_one_tensor = torch.is_tensor(value)
        self.unflatten = _pytree.tree_unflatten
        with torch.inference_mode(False):  # or the copies could not be traced
            self.tensors = [self.leaves[at].detach().clone() for at in self.places]
        for at in self.places:
            self.leaves[at] = None

    def described(self) -> list[str]:
        """Each tensor, as in "input_ids, int64, 16×40"."""
        from torch.utils import _pytree

        paths = _pytree.tree_flatten_with_path(self.filled(self.tensors))[0]
        found: list[str] = []
        for at, tensor in zip(self.places, self.tensors):
            name = getattr(paths[at][0][-1], "key", f"argument {len(found) + 1}")
            dtype = str(tensor.dtype).removeprefix("torch.")
            found.append(f"{name}, {dtype}, {'×'.join(map(str, tensor.shape))}")
        return found

    def filled(self, tensors: Sequence[Any]) -> Any:
        if self.is_one_tensor:
            return tensors[0]
        leaves = list(self.leaves)
        for at, tensor in zip(self.places, tensors):
            leaves[at] = tensor
        return self.unflatten(leaves, self.tree)


def difference(expected: Sequence[Any], found: Sequence[Any]) -> float:
    """The relative L2 difference of the tensor that differs most."""
    if [(one.shape, one.dtype) for one in expected] != [(one.shape, one.dtype) for one in found]:
        return math.inf
    worst = 0.0
    for ours, theirs in zip(expected, found):
        is_same = (ours == theirs) | (ours.isnan() & theirs.isnan())
        gap = (ours.double() - theirs.double()).masked_fill(is_same, 0).norm()
        size = ours.double().masked_fill(~ours.isfinite(), 0).norm()
        error = float(gap) / (float(size) or 1.0)
        worst = max(worst, math.inf if math.isnan(error) else error)
    return worst
