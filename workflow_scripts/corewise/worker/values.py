"""Looks inside inputs and outputs: tensors, arrays, numbers and containers of them."""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

# Enough to estimate a relative L2 difference to a few percent of itself, and quick to send.
MAX_OUTPUT_VALUES = 5000
# A runtime's first calls still come from torch, and one batch is too few to judge fewer bits by.
COMPARED_STEPS = 4


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        for part in value:
            yield from leaves(part)
    else:
        yield value


def computed_first(torch: Any, output: Any) -> list[Any]:
    """Its tensors, with those of integers last: a model may hand its token ids back first."""
    tensors = filter(torch.is_tensor, leaves(output))
    return sorted(tensors, key=lambda tensor: not tensor.is_floating_point())


def leading_size(inputs: Any) -> int:
    shape: Any = getattr(next(leaves(inputs), None), "shape", ())
    return int(shape[0]) if len(shape) else 1


def call(model: Any, inputs: Any) -> Any:
    if isinstance(inputs, Mapping):
        return model(**inputs)
    return model(*inputs) if isinstance(inputs, (tuple, list)) else model(inputs)


@dataclass(frozen=True)
class Output:
    """What a step returned, in a form that can be sent and compared."""

    numbers: list[float]
    shapes: list[list[int]]
    """Of its arrays and tensors, and last how many plain numbers it holds."""
    not_finite: int
    """How many of all its numbers are NaN or infinite: a sample could miss them."""
    steps: int = 1
    """A loss stands for all the steps that led to it."""
    varies_anyway: bool = False
    """The steps took other batches, or drew from the generators that we seed."""

    @classmethod
    def of(cls, output: Any, steps: int = 1) -> Output:
        plain = [leaf for leaf in leaves(output) if isinstance(leaf, (int, float))]
        arrays = [leaf for leaf in leaves(output) if _is_array(leaf)]
        shapes = [[int(size) for size in array.shape] for array in arrays]
        not_finite = sum(isinstance(leaf, float) and not math.isfinite(leaf) for leaf in plain)
        not_finite += sum(map(_count_not_finite, arrays))
        return cls(numbers(output) or [], [*shapes, [len(plain)]], not_finite, steps)


def _is_array(leaf: Any) -> bool:
    is_number = isinstance(leaf, (int, float))  # NumPy's float64 is both
    return not is_number and all(hasattr(leaf, name) for name in ("reshape", "tolist", "shape"))


def _count_not_finite(array: Any) -> int:
    if hasattr(array, "isfinite"):
        return int((~array.isfinite()).sum())
    if getattr(array.dtype, "kind", "") in ("f", "c"):
        return int((~sys.modules["numpy"].isfinite(array)).sum())
    return 0


def numbers(output: Any) -> list[float] | None:
    """The output's numbers in logical order, or the same sample of them in every process."""
    found: list[float] = []
    for leaf in leaves(output):
        if isinstance(leaf, (int, float)):
            found.append(math.inf if abs(leaf) > 1e300 else float(leaf))
        elif _is_array(leaf):
            flat = leaf.reshape(-1)
            if len(flat) > MAX_OUTPUT_VALUES:
                flat = flat[_sample(len(flat))]
            for value in flat.tolist():
                if isinstance(value, complex):
                    found += [value.real, value.imag]
                elif isinstance(value, (int, float)):
                    found.append(float(value))
    if len(found) > MAX_OUTPUT_VALUES:
        found = [found[index] for index in _sample(len(found))]
    return found or None


def _sample(size: int) -> list[int]:
    return random.Random(0).sample(range(size), MAX_OUTPUT_VALUES)


def mark(batch: Any) -> str:
    """Equal for equal batches."""
    import hashlib  # 5 ms with pickle, which only iterable datasets need pay
    import pickle

    return hashlib.sha256(pickle.dumps(numbers(batch) or repr(batch))).hexdigest()
