"""What a model's results depend on besides its inputs. An export takes all of it as fixed."""

from __future__ import annotations

import contextlib
import hashlib
import operator
import sys
from typing import Any

HELD_BY_TORCH = ("_parameters", "_buffers", "_modules", "_forward_hooks", "_forward_pre_hooks")
VERSION_OF = operator.attrgetter("_version")


class Snapshot:
    """Of a model's attributes, hooks and weights. It takes microseconds to compare."""

    def __init__(self, model: Any) -> None:
        import torch

        torchs_own = vars(torch.nn.Module()).keys() - set(HELD_BY_TORCH)
        self.live: list[Any] = []
        tensors = [*model.parameters(), *model.buffers()]
        for layer in model.modules():
            own = [value for name, value in vars(layer).items() if name not in torchs_own]
            self.live += [vars(layer), *(one for one in own if isinstance(one, (dict, list)))]
            tensors += filter(torch.is_tensor, own)
        self.copies = [dict(one) if isinstance(one, dict) else list(one) for one in self.live]
        self.tensors = [one for one in tensors if not one.is_inference()]  # those have no version
        self.versions = list(map(VERSION_OF, self.tensors))

    def holds(self) -> bool:
        try:
            return self.live == self.copies and list(map(VERSION_OF, self.tensors)) == self.versions
        except (RuntimeError, ValueError):  # a tensor or an array has taken another's place
            return False


def model_hash(model: Any) -> str:
    """Of its weights, its layers' plain attributes, and the files that define its layers."""
    import torch

    found = hashlib.sha1(usedforsecurity=False)
    tensors = [*model.parameters(), *model.buffers()]
    for name, layer in model.named_modules():
        values = vars(layer).items()
        plain = [pair for pair in values if isinstance(pair[1], (int, float, str))]
        found.update(repr((name, type(layer).__name__, layer.extra_repr(), plain)).encode())
        tensors += [value for _, value in values if torch.is_tensor(value)]
    for tensor in tensors:
        found.update(repr((tensor.dtype, tensor.shape)).encode())
        found.update(tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy())
    for home in sorted({type(layer).__module__ for layer in model.modules()}):
        path = getattr(sys.modules.get(home), "__file__", None) or ""
        with contextlib.suppress(OSError), open(path, "rb") as source:  # a notebook has no file
            found.update(source.read())
    return found.hexdigest()
