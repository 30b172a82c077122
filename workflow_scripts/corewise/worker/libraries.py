"""Notes which libraries a workload imports, so that a fork server can load them ahead of it."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from corewise.worker.imports import around_imports

# Slow to import, and known to leave no thread or connection that a fork would break. JAX,
# TensorFlow and gRPC do, and the user's own modules may do anything.
FORK_SAFE = {
    *("numpy", "scipy", "pandas", "sklearn", "PIL"),
    *("torch", "torchvision", "torchaudio", "timm", "transformers", "sentence_transformers"),
    *("accelerate", "lightning", "pytorch_lightning", "torchmetrics"),
}
# Scripts often set these at their top, and none of those libraries reads them as it loads.
HARMLESS = {b"TOKENIZERS_PARALLELISM", b"TF_CPP_MIN_LOG_LEVEL", b"PYTHONHASHSEED"}


def _is_fork_safe(module: str) -> bool:
    return module.partition(".")[0] in FORK_SAFE


class ImportLog:
    """It ends where the workload sets a variable, which a later import may be meant to read."""

    def __init__(self) -> None:
        self.path = list(sys.path)
        self.seconds: dict[str, float] = {}
        self.is_inside = self.has_ended = False
        around_imports(self._is_wanted, self._note)
        sys.addaudithook(self._audit)

    def finish(self) -> dict[str, float]:
        self.has_ended = True
        return self.so_far()

    def so_far(self) -> dict[str, float]:
        """The seconds that each module took; none if the workload brought a copy of its own."""
        for top in {name.partition(".")[0] for name in self.seconds}:
            usual = importlib.machinery.PathFinder.find_spec(top, self.path)
            if usual is None or usual.origin != getattr(sys.modules.get(top), "__file__", None):
                return {}
        return self.seconds

    def _is_wanted(self, name: str) -> bool:
        return _is_fork_safe(name) and not self.is_inside and not self.has_ended

    def _note(self, name: str, module: Any, execute: Callable[[Any], None]) -> None:
        began, self.is_inside = time.monotonic(), True
        try:
            execute(module)
        finally:
            self.is_inside = False
        self.seconds[name] = time.monotonic() - began

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv") and os.fsencode(arguments[0]) not in HARMLESS:
            callers = traceback.walk_stack(sys._getframe())
            modules = (str(frame.f_globals.get("__name__")) for frame, _ in callers)
            if not any(map(_is_fork_safe, modules)):
                self.has_ended = True
