"""How many samples a batch or a model's input holds, where that can be seen."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

# A batch may hold thousands of strings, and its tensors come early if it has any.
MOST_LEAVES = 32
# Samples, channels, height and width.
IMAGE_DIMENSIONS = 4


class Samples(NamedTuple):
    number: int = 0
    unit: str = ""


def in_batch(batch: Any, batch_size: int | None) -> Samples:
    """A collate function may put time first, and an epoch's last batch may be short."""
    shape = _first_shape(batch, least_dimensions=1)
    if batch_size is None:
        return Samples()
    is_short = bool(shape) and batch_size not in shape[:2]
    return Samples(min(batch_size, shape[0]) if is_short else batch_size, _unit(shape))


def in_inputs(inputs: Any) -> Samples:
    shape = _first_shape(inputs, least_dimensions=2)
    return Samples(shape[0], _unit(shape)) if shape else Samples()


def _first_shape(value: Any, least_dimensions: int) -> tuple[int, ...]:
    from corewise.worker.values import leaves

    for leaf in itertools.islice(leaves(value), MOST_LEAVES):
        if getattr(leaf, "ndim", 0) >= least_dimensions and not getattr(leaf, "is_nested", False):
            return tuple(map(int, leaf.shape))
    return ()


def _unit(shape: tuple[int, ...]) -> str:
    return "images" if len(shape) == IMAGE_DIMENSIONS else "samples"
