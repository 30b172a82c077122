"""Reads a model's inputs: how many samples they hold, and how much of them is padding."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from corewise.worker.script.samples import IMAGE_DIMENSIONS, MOST_LEAVES
from corewise.worker.values import leaves

# With fewer positions, a row of whole numbers is a few categories and no sequence.
LEAST_SEQUENCE = 16
# Samples, positions and features.
SEQUENCE_DIMENSIONS = 3


class Padding(NamedTuple):
    share: float = 0.0
    spare_columns: float = 0.0


def tensors_in(torch: Any, value: Any) -> list[Any]:
    found = itertools.islice(leaves(value), MOST_LEAVES)
    return [leaf for leaf in found if isinstance(leaf, torch.Tensor) and not leaf.is_nested]


def sample_count(first: Any, module: Any) -> int:
    """0 if it cannot be told: other inputs than a batch may come first."""
    if first.ndim == 1:
        return int(first.is_floating_point())
    layers = list(module.modules())
    if first.ndim == SEQUENCE_DIMENSIONS and any(_has_time_first(layer) for layer in layers):
        return int(first.shape[1])
    return int(first.shape[0]) if first.ndim else 0


def pixel_count(first: Any) -> int:
    return int(first.shape[-2] * first.shape[-1]) if first.ndim == IMAGE_DIMENSIONS else 0


def padding_of(torch: Any, args: Any, kwargs: Mapping[str, Any]) -> Padding:
    named = {**(args[0] if args and isinstance(args[0], Mapping) else {}), **kwargs}
    mask = named.get("attention_mask")
    if isinstance(mask, torch.Tensor) and mask.ndim == 2:
        is_padding = mask == 0
    else:
        is_padding = _filled_ends(tensors_in(torch, (args, kwargs))[0])
    if is_padding is None or is_padding.all():  # all of it is a dummy, and not a padded sample
        return Padding()
    return Padding(float(is_padding.float().mean()), float(is_padding.all(0).float().mean()))


def mapped(torch: Any, value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy with each of its tensors changed."""
    if isinstance(value, Mapping):
        return {key: mapped(torch, item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(mapped(torch, item, change) for item in value)
    return change(value) if isinstance(value, torch.Tensor) else value


def _has_time_first(layer: Any) -> bool:
    return getattr(layer, "batch_first", True) is False


def _filled_ends(first: Any) -> Any:
    """Where rows of tokens end or begin with a run of one token, or rows of features with zeros."""
    if first.ndim < 2 or first.shape[1] < LEAST_SEQUENCE:
        return None
    if first.ndim == 2 and not first.is_floating_point():
        is_filler = first == first.flatten().mode().values
    elif first.ndim == SEQUENCE_DIMENSIONS and first.is_floating_point():
        is_filler = ~first.any(2)
    else:
        return None
    return is_filler.cumprod(1).bool() | is_filler.flip(1).cumprod(1).flip(1).bool()
