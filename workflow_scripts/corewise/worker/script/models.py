"""Watches calls of the outermost model."""

from __future__ import annotations

import sys
import threading
import weakref
from dataclasses import dataclass
from typing import Any

from corewise.worker.script.samples import Samples, in_inputs
from corewise.worker.script.tracker import Tracker


@dataclass(frozen=True)
class Model:
    """Known by its class and its size, since a script may load it anew for each call."""

    name: str
    weights: int
    has_batch_first: bool

    @property
    def key(self) -> str:
        return f"{self.name} {self.weights}"

    @classmethod
    def of(cls, module: Any) -> Model:
        inner = getattr(module, "_orig_mod", module)  # inside torch.compile's wrapper
        # A lazy module has no shapes before its first call, so its size is its count of tensors.
        weights = sum(1 for _ in inner.parameters())
        time_first = any(getattr(part, "batch_first", True) is False for part in inner.modules())
        return cls(type(inner).__name__, weights, not time_first)


class Models:
    def __init__(self, tracker: Tracker, torch: Any, is_survey: bool) -> None:
        self.tracker, self.is_survey = tracker, is_survey
        self.known: dict[int, Model] = {}
        self.samples: dict[str, int] = {}
        self.latest = Samples()
        """In the last call, for a backward pass to count."""
        self.thread = threading.local()
        plain_call = torch.nn.Module.__call__
        is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)

        def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling() or getattr(self.thread, "is_inside", False):
                return plain_call(module, *args, **kwargs)
            self.thread.is_inside = True
            try:
                output = plain_call(module, *args, **kwargs)
            finally:
                self.thread.is_inside = False
            self._called(module, (args, kwargs))
            return output

        torch.nn.Module.__call__ = call

    def _called(self, module: Any, inputs: Any) -> None:
        if id(module) not in self.known:
            self.known[id(module)] = Model.of(module)
            weakref.finalize(module, self.known.pop, id(module), None).atexit = False
        model = self.known[id(module)]
        if not model.weights:  # a transform or a loss
            return
        samples = Samples()
        if self.is_survey and model.has_batch_first:
            samples = in_inputs(inputs)
            if not self.latest.number:  # the first model of a step sees the samples as they are
                self.latest = samples
        total = self.samples[model.key] = self.samples.get(model.key, 0) + samples.number

        def about() -> dict[str, Any]:
            size = sum(weight.numel() for weight in module.parameters() if not _is_lazy(weight))
            return {"label": model.name, "size": size, "generates": _is_generating()}

        self.tracker.step("model", model.key, 1, about, samples=Samples(total, samples.unit))


def _is_lazy(weight: Any) -> bool:
    return bool(sys.modules["torch"].nn.parameter.is_lazy(weight))


def _is_generating() -> bool:
    """In Hugging Face's `generate`, each call gives one token for each sequence."""
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "transformers.generation.utils":
        frame = frame.f_back
    return frame is not None
