"""Boils tensors down to a few numbers that can be sent and compared."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

# Each is a sum, with random signs, over its share of all the numbers. So many give a distance to
# about an eighth of itself. A prime, so that no row or column always falls into the same one.
SUMS = 31
# Another order of sums costs about this many roundings of a tensor's dtype.
ROUNDINGS = 4


class Piece(NamedTuple):
    """A tensor in a few numbers, whose distance from another's is about that of the tensors."""

    shape: list[int]
    numbers: list[float]
    not_finite: int
    precision: float
    """The share of their size by which rounding alone may move them."""


def piece_of(torch: Any, tensor: Any) -> Piece:
    """In the tensor's logical order, however it lies in memory."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        flat = _numbers(tensor).reshape(-1)
        sums, not_finite = _sums(torch, flat), 0
        if not all(map(math.isfinite, sums)):
            not_finite = int((~flat.isfinite()).sum())
            sums = _sums(torch, flat.nan_to_num(0.0, 0.0, 0.0))
    precision = ROUNDINGS * torch.finfo(tensor.dtype).eps if tensor.is_floating_point() else 0.0
    return Piece(list(map(int, tensor.shape)), sums, not_finite, precision)


def _numbers(tensor: Any) -> Any:
    tensor = tensor.detach()
    if tensor.is_sparse:
        tensor = tensor.coalesce().values()
    return (tensor.abs() if tensor.is_complex() else tensor).float()


def _sums(torch: Any, flat: Any) -> list[float]:
    rows = len(flat) // SUMS
    generator = torch.Generator().manual_seed(0)
    signs = torch.randint(2, (rows,), generator=generator, dtype=flat.dtype).mul_(2).sub_(1)
    sums = signs @ flat[: rows * SUMS].view(rows, SUMS)
    rest = flat[rows * SUMS :]
    sums[: len(rest)] += rest
    return list(sums.tolist())
