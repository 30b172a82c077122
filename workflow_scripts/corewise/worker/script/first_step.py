"""Notes what a script's first step begins with and comes to. No step that is timed is noted."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterable
from typing import Any

from corewise.records.changes import Piece
from corewise.runtimes.ambient import random_state
from corewise.worker import events
from corewise.worker.imports import after_import
from corewise.worker.script import seeding
from corewise.worker.script.pieces import Update, piece_of
from corewise.worker.script.reporter import Reporter
from corewise.worker.script.tracker import is_loader_worker
from corewise.worker.values import computed_first, leaves

MOST_CALLS = 4
MOST_LEAVES = 8
# By then even a script that accumulates gradients has updated its weights.
LAST_CALL = 256


class FirstStepLog:
    def __init__(self, reporter: Reporter, folder: str) -> None:
        self.reporter, self.end_mark = reporter, f"{folder}/first-step-is-over"
        self.pieces: list[Piece] = []
        self.updates: list[Update] = []
        self.models: dict[int, Any] = {}
        self.told: list[Any] = []
        self.precision = 0.0
        self.calls = 0
        self.has_ended = False
        seeding.seed_as_they_load()
        after_import("torch", self._on_torch)

    def end(self) -> None:
        """At its first update, or else when it is warm."""
        if self.has_ended or not self.models:
            return
        self.has_ended = True
        with contextlib.suppress(Exception):  # its weights may be of any kind
            self.pieces += [piece for update in self.updates for piece in update.pieces()]
        if not self.updates:
            weights = (one for model in self.models.values() for one in model.parameters())
            self._note("gradients", (one.grad for one in weights if one.is_leaf), most=None)
        self.updates, self.models = [], {}
        first_step = {"pieces": list(map(vars, self.pieces)), "precision": self.precision}
        self.reporter.tell(first_step=first_step)
        self.end_seeding()

    def end_seeding(self) -> None:
        self.has_ended = True
        with contextlib.suppress(OSError):
            open(self.end_mark, "w").close()

    def _is_over(self) -> bool:
        if is_loader_worker() and not self.has_ended:
            self.has_ended = os.path.exists(self.end_mark)
        return self.has_ended

    def _tell(self, **news: Any) -> None:
        if news not in self.told:
            self.told.append(news)
            self.reporter.tell(**news)

    def _on_torch(self, torch: Any) -> None:
        self.torch = torch
        events.MODEL_CALL.around(self._call)
        events.EPOCH.before(self._on_epoch)
        seeding.seed_fetches(torch, self._is_over, self._tell)
        events.before_updates(self._before_update)
        events.after_updates(lambda _: self.end())

    def _on_epoch(self, loader: Any) -> None:
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        if "Random" in type(sampler).__name__:
            self._tell(draws="order")

    def _call(self, call: events.Listener, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.has_ended or is_loader_worker() or self.torch.jit.is_tracing():
            return call(model, *args, **kwargs)
        self.calls += 1
        if id(model) not in self.models and len(self.models) < MOST_CALLS:
            self.models[id(model)] = model
            self._note("weights", model.parameters(), most=2)
        if self.calls <= MOST_CALLS:
            self._note("inputs", leaves((args, kwargs)))
        before = random_state()
        with self._in_logical_order(model):
            output = call(model, *args, **kwargs)
        if random_state() != before:
            self._tell(draws="model")
        if self.calls <= MOST_CALLS:
            self._note("outputs", computed_first(self.torch, output))
        elif self.calls >= LAST_CALL:
            self.end()
        return output

    def _in_logical_order(self, model: Any) -> Any:
        if not (model.training and seeding.may_draw_by_layout(model)):
            return contextlib.nullcontext()
        return seeding.in_logical_order(self.torch, self._tell)

    def _before_update(self, optimizer: Any) -> None:
        if not (self.has_ended or self.updates):
            weights = [one for group in optimizer.param_groups for one in group["params"]]
            with contextlib.suppress(Exception):
                self.updates = [Update(self.torch, one) for one in weights if one.numel()]

    def _note(self, kind: str, values: Iterable[Any], most: int | None = MOST_LEAVES) -> None:
        for tensor in itertools.islice(filter(self.torch.is_tensor, values), most):
            with contextlib.suppress(Exception):  # a nested or a lazy one has no numbers
                self.pieces.append(piece_of(self.torch, kind, tensor))
                if tensor.is_floating_point():
                    self.precision = max(self.precision, self.torch.finfo(tensor.dtype).eps)
