"""Watches optimizer steps and backward passes."""

from __future__ import annotations

import functools
import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from corewise.worker.script.loaders import Loaders
from corewise.worker.script.models import Models
from corewise.worker.script.samples import Samples
from corewise.worker.script.tracker import Tracker


class Training:
    def __init__(
        self, tracker: Tracker, torch: Any, loaders: Loaders, models: Models | None
    ) -> None:
        self.tracker, self.loaders, self.models = tracker, loaders, models
        self.keys: dict[int, str] = {}
        """Of the optimizers that are alive. One that replaces another takes over its key."""
        self.samples = Samples()
        self.passes = 0
        self.thread = threading.local()
        sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(self._stepped)
        for name in ("backward", "grad"):
            setattr(torch.autograd, name, self._counting(name, getattr(torch.autograd, name)))

    def _stepped(self, optimizer: Any, *_: Any) -> None:
        name = type(optimizer).__name__
        if id(optimizer) not in self.keys:
            keys = (f"{name} {number}" for number in itertools.count(1))
            self.keys[id(optimizer)] = next(key for key in keys if key not in self.keys.values())
            weakref.finalize(optimizer, self.keys.pop, id(optimizer), None).atexit = False
        self.loaders.on_training()
        self._step("optimizer", self.keys[id(optimizer)], name)

    def _counting(self, name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(plain)
        def counted(*args: Any, **kwargs: Any) -> Any:
            if getattr(self.thread, "is_inside", False):  # as with activation checkpoints
                return plain(*args, **kwargs)
            self.thread.is_inside = True
            try:
                result = plain(*args, **kwargs)
            finally:
                self.thread.is_inside = False
            self._passed(name)
            return result

        return counted

    def _passed(self, name: str) -> None:
        self.passes += 1
        self.loaders.on_training()
        if self.models:
            number, unit = self.models.latest
            self.samples = Samples(self.samples.number + number, unit or self.samples.unit)
            self.models.latest = Samples()
        self._step("backward", name, name)

    def _step(self, kind: str, key: str, label: str) -> None:
        loaded = self.loaders.samples()
        # Without a loader, several passes in a step may or may not see the same samples.
        news = {"samples": loaded} if loaded else {"samples": self.samples, "passes": self.passes}
        self.tracker.step(kind, key, 1, lambda: {"label": label}, **news)


def mark_events(tracker: Tracker, torch: Any) -> None:
    """What explains a pause; and a new optimizer, which says that training is still to come."""

    def marking(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(plain)
        def marked(*args: Any, **kwargs: Any) -> Any:
            tracker.mark(name)
            return plain(*args, **kwargs)

        return marked

    torch.save = marking("checkpoint", torch.save)
    torch.nn.Module.eval = marking("validation", torch.nn.Module.eval)
    torch.optim.Optimizer.__init__ = marking("optimizer", torch.optim.Optimizer.__init__)
