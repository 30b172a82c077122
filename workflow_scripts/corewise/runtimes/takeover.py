"""`run_with`: at a model's first call, exports as much of it as it can."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import threading
import warnings
from collections.abc import Callable
from typing import Any

from corewise.runtimes.calls import NotCoveredError
from corewise.runtimes.engines import packages_for, turn_off_telemetry
from corewise.runtimes.example import KEEPS_STATE, Example, heavy_parts, weight_count, with_forward
from corewise.runtimes.stand_in import StandIn


def run_with(model: Any, runtime: str, precision: str = "float32") -> Any:
    """From now on `runtime` answers the model's calls, with as many threads as torch has.

    What it cannot answer goes to torch. `model.forward.summary()` says how much that was.
    """
    turn_off_telemetry()
    module = model if hasattr(model, "forward") else model.model  # a Hugging Face pipeline
    module.forward = Takeover(module, runtime, precision)
    return model


class Forward:
    """Takes the place of a module's `forward`. A saved or copied model gets torch's back."""

    def __init__(self, module: Any, call: Callable[..., Any]) -> None:
        self.module, self.plain, self.call = module, module.forward, call
        functools.update_wrapper(self, self.plain, updated=())  # libraries read its signature

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.call(*args, **kwargs)

    def __reduce__(self) -> Any:
        return getattr, (self.module, "forward")


class Takeover(Forward):
    def __init__(self, module: Any, runtime: str, precision: str) -> None:
        super().__init__(module, self._first_call)
        self.runtime, self.precision = runtime, precision
        self.lock = threading.RLock()
        self.stand_in: StandIn | None = None
        self.refusal = "it was never called"
        """Why the whole model is not exported."""
        self.has_had_a_call = self.is_exporting = False

    def summary(self) -> dict[str, Any]:
        found = {
            "runtime": self.runtime,
            "model": type(self.module).__name__,
            "refusal": self.refusal,
        }
        if self.stand_in is None:
            return found
        example = self.stand_in.example
        return {
            **found,
            **self.stand_in.engine.read_back(),
            "part": type(example.module).__name__,
            "share": weight_count(example.module) / (weight_count(self.module) or 1),
            "calls": self.stand_in.calls,
            "left_to_torch": dict(self.stand_in.left),
            "file": f"{self.stand_in.file.parent.name}/{self.stand_in.file.name}",
            "is_new": self.stand_in.export.is_new,
            "export_s": self.stand_in.export.facts["seconds"],
            "export_peak_mb": self.stand_in.export.facts.get("peak_mb", 0.0),
            "inputs": example.inputs.described(),
        }

    def _first_call(self, *args: Any, **kwargs: Any) -> Any:
        with self.lock:
            if self.call != self._first_call:  # another thread has made it
                return self.call(*args, **kwargs)
            if self.is_exporting:  # this is the exporter's own call; other threads must wait
                return self.plain(*args, **kwargs)
            whole = Example(self.module, self.plain)
            parts = [Example(part, part.forward) for part in heavy_parts(self.module)]
            with contextlib.ExitStack() as stack:
                for part in parts:
                    stack.enter_context(with_forward(part.module, Forward(part.module, part.call)))
                output = whole.call(*args, **kwargs)
            # A model may fill a table in its first call, and leave it be from then on.
            if whole.refusal != KEEPS_STATE or self.has_had_a_call:
                self._choose([whole, *parts])
            self.has_had_a_call = True
            return output

    def _choose(self, examples: list[Example]) -> None:
        for example in (one for one in examples if not one.refusal):
            try:
                self.is_exporting = True
                self.stand_in = self._stand_in(example)
                break
            except Exception as error:  # torch has answered, and can go on doing so
                example.refusal = str(error).strip().partition("\n")[0] or type(error).__name__
            finally:
                self.is_exporting = False
        self.refusal, call = examples[0].refusal, self.plain
        if self.stand_in is None:
            name = type(self.module).__name__
            warnings.warn(f"{name} stays in torch: {self.refusal}", stacklevel=2)
        elif self.stand_in.example is examples[0]:
            call = self.stand_in.call
        else:
            part = self.stand_in.example.module
            part.forward = Forward(part, self.stand_in.call)
        if self.stand_in:
            self.stand_in.take_model_as_it_is()
        self.call = call

    def _stand_in(self, example: Example) -> StandIn:
        needed = packages_for(self.runtime, self.precision)
        if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
            raise NotCoveredError(f"it needs `pip install {' '.join(missing)}`")
        return StandIn(example, self.runtime, self.precision)
