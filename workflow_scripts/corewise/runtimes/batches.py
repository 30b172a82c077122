"""Other batch sizes for a model's call."""

from __future__ import annotations

import math
from typing import Any

from corewise.runtimes.calls import NotCoveredError

# Of today's. The likeliest to be wanted come first.
FACTORS = (4, 1 / 4, 16)


def other_sizes(today: int, most_factor: float = math.inf) -> list[int]:
    factors = [one for one in FACTORS if one < 1 or one <= most_factor]
    sizes = [max(1, round(factor * today)) for factor in factors]
    return [size for size in sizes if size != today]


def restacked(torch: Any, inputs: Any, size: int, model: Any) -> Any:
    """The same samples, repeated or cut to `size`. The first tensor tells how many there are."""
    from torch.utils import _pytree

    if any(getattr(layer, "batch_first", True) is False for layer in model.modules()):
        raise NotCoveredError("its samples may not be the first dimension of its inputs")
    count = len(next(filter(torch.is_tensor, _pytree.tree_leaves(inputs))))

    def stacked(tensor: Any) -> Any:
        return tensor[torch.arange(size) % count] if tensor.shape[:1] == (count,) else tensor

    return _pytree.tree_map_only(torch.Tensor, stacked, inputs)
