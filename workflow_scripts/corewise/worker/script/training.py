"""Watches optimizer steps and backward passes."""

from __future__ import annotations

import itertools
import weakref
from typing import Any

from corewise.worker import events
from corewise.worker.script.loaders import Loaders
from corewise.worker.script.models import Models
from corewise.worker.script.samples import Samples
from corewise.worker.script.tracker import Tracker


class Training:
    def __init__(self, tracker: Tracker, loaders: Loaders, models: Models | None) -> None:
        self.tracker, self.loaders, self.models = tracker, loaders, models
        self.keys: dict[int, str] = {}
        """Of the optimizers that are alive. One that replaces another takes over its key."""
        self.samples = Samples()
        self.passes = 0
        events.after_updates(self._stepped)
        events.BACKWARD.after(self._passed)

    def _stepped(self, optimizer: Any) -> None:
        name = type(optimizer).__name__
        if id(optimizer) not in self.keys:
            keys = (f"{name} {number}" for number in itertools.count(1))
            self.keys[id(optimizer)] = next(key for key in keys if key not in self.keys.values())
            weakref.finalize(optimizer, self.keys.pop, id(optimizer), None).atexit = False
        self.loaders.on_training()
        self._step("optimizer", self.keys[id(optimizer)], name)

    def _passed(self, gradients: Any, /, *_: Any, **__: Any) -> None:
        name = "backward" if gradients is None else "grad"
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


def mark_events(tracker: Tracker) -> None:
    """What explains a pause; and a new optimizer, which says that training is still to come."""
    events.SAVE.before(lambda *_, **__: tracker.mark("checkpoint"))
    events.EVAL.before(lambda *_, **__: tracker.mark("validation"))
    events.NEW_OPTIMIZER.before(lambda *_, **__: tracker.mark("optimizer"))
