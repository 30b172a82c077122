"""Boils tensors down to a few numbers that can be sent and compared."""

from __future__ import annotations

import math
import random
from typing import Any

from corewise.records.changes import Piece

# Each is a sum, with random signs, over its share of all the numbers. So many give a distance to
# about an eighth of itself. A prime, so that no row or column always falls into the same one.
SUMS = 31
# An update is seen as the difference of two weights, at so many places.
SAMPLED_WEIGHTS = 64
# One of under a thousand roundings of its weight is known to less than a thousandth.
LEAST_UPDATE = 1000


def piece_of(torch: Any, kind: str, tensor: Any) -> Piece:
    """In the tensor's logical order, however it lies in memory."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        flat = _numbers(tensor).reshape(-1)
        sums, not_finite = _sums(torch, flat), 0
        if not all(map(math.isfinite, sums)):
            not_finite = int((~flat.isfinite()).sum())
            sums = _sums(torch, flat.nan_to_num(0.0, 0.0, 0.0))
    return Piece(kind, list(map(int, tensor.shape)), sums, not_finite)


class Update:
    """Follows some of a tensor's weights through an optimizer's step."""

    def __init__(self, torch: Any, weight: Any) -> None:
        self.torch, self.weight = torch, weight
        count = min(SAMPLED_WEIGHTS, weight.numel())
        self.places = torch.tensor(random.Random(0).sample(range(weight.numel()), count))
        self.before = self._sample(weight)
        self.gradient: Piece | None = None
        self.note_gradient()

    def note_gradient(self) -> None:
        """Before the step if it is there by then, since some optimizers work in it."""
        if self.gradient is None and (gradient := self.weight.grad) is not None:
            self.gradient = piece_of(self.torch, "gradients", gradient)
            self.sizes = 1.0 if gradient.is_sparse else self._sample(gradient).abs()

    def pieces(self) -> list[Piece]:
        """Adam moves a weight as far for a gradient that is mere rounding as for a real one.

        So each update counts by the size of its gradient.
        """
        self.note_gradient()
        if self.gradient is None:
            return []
        moved = (self._sample(self.weight) - self.before) * self.sizes
        precision = self.torch.finfo(self.weight.dtype).eps
        rounding = LEAST_UPDATE * precision * float((self.before * self.sizes).norm())
        numbers = moved.nan_to_num(0.0, 0.0, 0.0).tolist()
        not_finite = int((~moved.isfinite()).sum())
        update = Piece("updates", self.gradient.shape, numbers, not_finite, rounding)
        return [self.gradient, update]

    def _sample(self, tensor: Any) -> Any:
        return tensor.detach().take(self.places).double()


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
