"""What a model's results depend on besides its inputs. An export takes all of it as fixed."""

from __future__ import annotations

import contextlib
import hashlib
import sys
from collections.abc import Sequence
from typing import Any

from corewise.runtimes.weights import WeightWatch, memory_of

HELD_BY_TORCH = ("_parameters", "_buffers", "_modules", "_forward_hooks", "_forward_pre_hooks")


class Snapshot:
    """Of a model's attributes, hooks and weights. It takes microseconds to compare."""

    def __init__(self, model: Any, private: Sequence[Any] = ()) -> None:
        import torch

        torchs_own = vars(torch.nn.Module()).keys() - set(HELD_BY_TORCH)
        self.live: list[Any] = []
        for layer in model.modules():
            own = [value for name, value in vars(layer).items() if name not in torchs_own]
            self.live += [vars(layer), *(one for one in own if isinstance(one, (dict, list)))]
        self.copies = [dict(one) if isinstance(one, dict) else list(one) for one in self.live]
        self.weights = WeightWatch(_tensors_of(model), private)

    def holds(self) -> bool:
        try:
            return self.live == self.copies and self.weights.are_unchanged()
        except (RuntimeError, ValueError):  # a tensor or an array has taken another's place
            return False


def _tensors_of(model: Any) -> list[Any]:
    """Its weights and buffers, and the tensors and arrays that its layers keep otherwise."""
    import torch

    values = [value for layer in model.modules() for value in vars(layer).values()]
    for holder in [one for one in values if isinstance(one, (dict, list, tuple))]:
        values += holder.values() if isinstance(holder, dict) else holder
    arrays = [one for one in values if type(one).__name__ == "ndarray" and one.dtype.kind in "biuf"]
    return [*filter(torch.is_tensor, values), *map(torch.from_numpy, arrays)]


def model_hash(model: Any) -> str:
    """Of its weights, its layers' plain attributes, and the files that define its layers."""
    found = hashlib.sha1(usedforsecurity=False)
    for name, layer in model.named_modules():
        values = vars(layer).items()
        plain = [pair for pair in values if isinstance(pair[1], (int, float, str))]
        found.update(repr((name, type(layer).__name__, layer.extra_repr(), plain)).encode())
    for tensor in _tensors_of(model):
        found.update(repr((tensor.dtype, tensor.shape)).encode())
        dense = tensor.detach().contiguous()
        found.update(memory_of(dense) if dense.numel() else b"")
    for home in sorted({type(layer).__module__ for layer in model.modules()}):
        path = getattr(sys.modules.get(home), "__file__", None) or ""
        with contextlib.suppress(OSError), open(path, "rb") as source:  # a notebook has no file
            found.update(source.read())
    return found.hexdigest()
