"""Watches calls of the outermost model."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from corewise.worker import events
from corewise.worker.by_identity import ByIdentity
from corewise.worker.script.samples import Samples, in_inputs
from corewise.worker.script.tracker import Tracker


@dataclass(frozen=True)
class Model:
    """Known by its class and its size, since a script may load it anew for each call."""

    name: str
    layers: int
    has_batch_first: bool

    @property
    def key(self) -> str:
        return f"{self.name} {self.layers}"

    @classmethod
    def of(cls, module: Any) -> Model:
        inner = getattr(module, "_orig_mod", module)  # inside torch.compile's wrapper
        time_first = any(getattr(part, "batch_first", True) is False for part in inner.modules())
        return cls(type(inner).__name__, events.weighted_layers(inner), not time_first)


class Models:
    def __init__(self, tracker: Tracker, is_survey: bool) -> None:
        self.tracker, self.is_survey = tracker, is_survey
        self.known = ByIdentity()
        self.samples: dict[str, int] = {}
        self.latest = Samples()
        """In the last call, for a backward pass to count."""
        events.MODEL_CALL.after(self._called)

    def _called(self, _: Any, module: Any, /, *args: Any, **kwargs: Any) -> None:
        if self.known.get(module) is None:
            self.known.set(module, Model.of(module))
        model = self.known.get(module)
        samples = Samples()
        if self.is_survey and model.has_batch_first:
            samples = in_inputs((args, kwargs))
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
