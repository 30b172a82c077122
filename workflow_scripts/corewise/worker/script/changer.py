"""Puts a cell's changes into force in a script, and finds out whether they took hold."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import Any

from corewise.records.changes import LOADER_WORKERS, THREADS, Changes
from corewise.records.errors import SkipError
from corewise.changes import each_of
from corewise.changes.base import Seen
from corewise.worker import enforce
from corewise.worker.imports import after_import
from corewise.worker.own_code import own_lines
from corewise.worker.script import loader_changes
from corewise.worker.script.datasets import state_of
from corewise.worker.script.outermost import ByIdentity, around_models
from corewise.worker.script.threads import ThreadCount
from corewise.worker.script.tracker import is_loader_worker

# They are kept alive to be looked at, and a script may make new ones at every step.
MOST_KEPT = 8


class Changer:
    def __init__(self, changes: Changes, threads: ThreadCount | None = None) -> None:
        self.changes, self.threads = changes, threads
        self.injected = {
            name: value for name, value in changes.settings.items() if name not in changes.written
        }
        self.objections: dict[str, str] = {}
        """By change, why one object did not take it. Another may have."""
        self.on_a_model: set[str] = set()
        self.refusal = ""
        self.known = ByIdentity()
        self.models: dict[str, Any] = {}
        self.optimizers: dict[str, Any] = {}
        self.loaders: deque[Any] = deque(maxlen=MOST_KEPT)
        self.contexts: set[str] = set()
        self.calls = 0
        self.trains = False
        self.after_call: Callable[[], None] = lambda: None
        self.around_forward: Callable[[], Any] = contextlib.nullcontext
        for setting, _ in each_of(self.injected):
            if not changes.is_on_trial:  # it then meets code that no trial has reached
                setting.confine(functools.partial(_is_at, changes.places.get(setting.name, ())))
        enforce.at_start(self.injected)
        after_import("torch", self._on_torch)

    def when_warm(self) -> None:
        for setting, value in each_of(self.changes.settings):
            setting.when_warm(value)

    def verdict(self) -> str:
        """Why its timings say nothing about the changes; empty if all took hold."""
        used = list(self.models.values()), list(self.optimizers.values()), list(self.loaders)
        seen = Seen(*used, self.contexts)
        if self.refusal:
            return self.refusal
        for setting, value in each_of(self.changes.settings):
            try:
                is_refused = setting.name in self.injected.keys() - self.on_a_model and self.models
                if is_refused or not setting.shows(value, seen):
                    return self._why_not(setting.name, "a model, loader or optimizer that it uses")
            except SkipError as error:
                return str(error)
        count = self.changes.loader_workers
        if count is not None and all(loader.num_workers != count for loader in self.loaders):
            return self._why_not(LOADER_WORKERS, "a DataLoader that it uses")
        if self.threads and THREADS in self.changes.written and not self.threads.are_as_asked():
            return self._why_not(THREADS, "torch")
        return ""

    def exports(self) -> list[dict[str, Any]]:
        return enforce.exports(self.changes.settings, list(self.models.values()))

    def blame(self, error: BaseException) -> str:
        """Empty if the error is as likely to come from running two copies at once."""
        if not isinstance(error, Exception) or isinstance(error, (OSError, MemoryError)):
            return ""
        count = self.changes.loader_workers
        others = [] if count is None else [f"num_workers={count}"]
        return enforce.blame(self.changes.settings, error, others)

    def _why_not(self, name: str, where: str) -> str:
        return self.objections.get(name, f"{name} did not take hold on {where}")

    @contextlib.contextmanager
    def _may_object(self, name: str) -> Iterator[None]:
        try:
            yield
        except SkipError as error:
            self.objections[name] = str(error)

    def _on_torch(self, torch: Any) -> None:
        self.torch = torch
        for setting, value in each_of(self.injected):
            with self._may_object(setting.name):
                setting.on_torch(value, torch)
        self.around_forward = enforce.around_forward(self.injected) or contextlib.nullcontext
        around_models(torch, self._call)
        loader_changes.before_loaders(torch, self._on_loader)
        loader_changes.before_epochs(torch, self._on_epoch)
        sys.modules["torch.optim.optimizer"].register_optimizer_step_pre_hook(self._on_step)
        make = torch.optim.Optimizer.__init__

        def make_optimizer(*args: Any, **kwargs: Any) -> None:
            self.trains = True
            make(*args, **kwargs)

        torch.optim.Optimizer.__init__ = make_optimizer

    def _call(self, call: Callable[..., Any], model: Any, args: Any, kwargs: Any) -> Any:
        if is_loader_worker():
            return call(*args, **kwargs)
        is_new = not self.known.get(model)
        if is_new:
            self._on_model(model)
        for setting, value in each_of(self.injected):
            args = tuple(setting.on_input(value, one) for one in args)
            kwargs = {name: setting.on_input(value, one) for name, one in kwargs.items()}
        with self.around_forward():
            for setting, value in each_of(self.changes.settings if is_new else {}):
                if setting.is_around(value, (*args, *kwargs.values())):
                    self.contexts.add(setting.name)
            output = call(*args, **kwargs)
        for setting, value in each_of(self.injected):
            output = setting.on_output(value, output)
        self.calls += 1
        self.after_call()
        return output

    def _on_model(self, model: Any) -> None:
        self.known.set(model, True)
        self.models[f"{type(model).__name__} {len(list(model.modules()))}"] = model
        # What is made under inference_mode could not be trained or changed in place afterwards.
        with self.torch.inference_mode(False):
            for setting, value in each_of(self.injected):
                with self._may_object(setting.name):
                    setting.on_model(value, model, self.trains)
                    self.on_a_model.add(setting.name)

    def _on_step(self, optimizer: Any, *_: Any) -> None:
        """Not when it is made: loading a checkpoint puts the old options back."""
        if not self.known.get(optimizer):
            self.known.set(optimizer, True)
            self.optimizers[type(optimizer).__name__] = optimizer
            for setting, value in each_of(self.injected):
                with self._may_object(setting.name):
                    setting.on_optimizer(value, optimizer)

    def _on_loader(self, arguments: dict[str, Any]) -> None:
        with self._may_object(LOADER_WORKERS):
            loader_changes.set_workers(self.torch, self.changes, arguments)
        for setting, value in each_of(self.injected):
            setting.on_loader(value, arguments)

    def _on_epoch(self, loader: Any) -> None:
        before = self.known.get(loader)
        state = state_of(loader.dataset) if loader.num_workers else 0
        self.known.set(loader, state)
        if before is None:
            self.loaders.append(loader)
        elif before != state:
            try:
                for setting, value in each_of(self.changes.settings):
                    setting.on_changed_dataset(value, loader)
            except SkipError as error:
                self.refusal = str(error)


def _is_at(places: Collection[str]) -> bool:
    return any(f"{os.path.basename(path)}:{line}" in places for path, line in own_lines())
