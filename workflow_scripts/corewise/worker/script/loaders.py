"""Watches DataLoaders: their batches, and how long the script waits for them."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import Any

from corewise.worker import events
from corewise.worker.script.samples import Samples, in_batch
from corewise.worker.script.tracker import Tracker


@dataclass
class Loader:
    key: str
    wait_s: float = 0.0
    batches: int = 0
    samples: int = 0
    unit: str = ""
    trained_on: int = 0
    """The batches that a backward pass followed."""
    has_batch_out: bool = False

    @property
    def feeds_training(self) -> bool:
        """A validation loop that breaks off leaves one batch out, as if it were trained on."""
        return self.trained_on > 0 and 2 * self.trained_on >= self.batches - 1


class Loaders:
    def __init__(self, tracker: Tracker, torch: Any, is_survey: bool) -> None:
        self.tracker, self.torch, self.is_survey = tracker, torch, is_survey
        self.known: dict[str, Loader] = {}
        self.has_trained = False
        tracker.data_wait_s = self.data_wait_s
        events.EPOCH.around(self._begin_epoch)
        events.BATCH.around(self._take_batch)

    def _begin_epoch(self, get_iterator: events.Listener, loader: Any) -> Any:
        asked = time.monotonic()
        iterator = get_iterator(loader)
        known = self._add_wait(iterator, asked)
        if known.feeds_training and self.is_survey:
            self.tracker.mark("epoch")
        return iterator

    def _take_batch(self, get_batch: events.Listener, iterator: Any) -> Any:
        asked = time.monotonic()
        try:
            batch = get_batch(iterator)
        finally:
            known = self._add_wait(iterator, asked)
        self._hand_out(known, iterator, batch)
        return batch

    def on_training(self) -> None:
        self.has_trained = True
        for loader in list(self.known.values()):
            loader.trained_on += loader.has_batch_out
            loader.has_batch_out = False

    def data_wait_s(self) -> float | None:
        """In a script that trains, validation's loaders do not count."""
        counted = self._counted()
        return sum(loader.wait_s for loader in counted) if counted else None

    def samples(self) -> Samples | None:
        """So far, from the loader that has given most."""
        main = max(self._counted(), key=lambda loader: loader.samples, default=None)
        return Samples(main.samples, main.unit) if main and main.samples else None

    def _counted(self) -> list[Loader]:
        loaders = list(self.known.values())
        return [one for one in loaders if one.feeds_training or not self.has_trained]

    def _add_wait(self, iterator: Any, asked: float) -> Loader:
        known = vars(iterator).get("_corewise_loader") or self._find(iterator)
        known.has_batch_out = False
        if threading.current_thread() is threading.main_thread():  # nobody waits for a prefetcher
            known.wait_s += time.monotonic() - asked
        return known

    def _find(self, iterator: Any) -> Loader:
        """By what it loads, since a script may make its loader anew in each epoch."""
        dataset = type(getattr(iterator, "_dataset", None)).__name__
        is_for_training = self.torch.is_grad_enabled()
        key = f"{dataset} {_length(iterator)} {_batch_size(iterator)} {is_for_training}"
        iterator._corewise_loader = self.known.setdefault(key, Loader(key))
        return self.known[key]

    def _hand_out(self, known: Loader, iterator: Any, batch: Any) -> None:
        known.batches += 1
        known.has_batch_out = self.torch.is_grad_enabled()
        if self.is_survey:
            size, known.unit = in_batch(batch, _batch_size(iterator))
            known.samples += size

        def about() -> dict[str, Any]:
            workers = getattr(iterator, "_num_workers", 0)
            backlog = workers * (getattr(iterator, "_prefetch_factor", 0) + 1)
            facts = {"total": _length(iterator), "workers": workers, "backlog": backlog}
            return {"label": known.key.split()[0], **facts}

        samples = Samples(known.samples, known.unit)
        self.tracker.step("loader", known.key, 1, about, samples=samples, feeds=known.trained_on)
        if self.tracker.gate is None:
            self.tracker.facts_if_due()


def _length(iterator: Any) -> int | None:
    try:
        return len(iterator)
    except (TypeError, NotImplementedError):
        return None


def _batch_size(iterator: Any) -> int | None:
    return getattr(getattr(iterator, "_index_sampler", None), "batch_size", None)
