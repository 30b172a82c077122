"""Notes each DataLoader and what its workers cost to start, and can replay its last batch."""

from __future__ import annotations

import copy
import statistics
import sys
import time
from dataclasses import dataclass, field
from typing import Any

from corewise.worker import events
from corewise.worker.imports import after_import
from corewise.worker.observers.notebook import Line, Notebook, as_json, here

MOST_IMAGES = 50


@dataclass
class Feed:
    """The loaders that one line makes: a script may make its loader anew in each epoch."""

    workers: int = 0
    is_persistent: bool = False
    batch_size: int = 1
    times_made: int = 0
    length: int | None = None
    started_at: list[float] = field(default_factory=list)
    starts_s: list[float] = field(default_factory=list)
    """From asking for an iterator to the first batch of each worker."""
    ending_s: float = 0.0
    first_batches: int = 0
    """Those that are still to come in this epoch."""
    batches: int = 0
    """This and the next two leave out each epoch's first batches."""
    waited_s: float = 0.0
    between_s: float = 0.0
    last_at: float = 0.0

    def facts(self) -> dict[str, Any]:
        """Fields of `LoaderUse`."""
        # Workers that stay have to make an epoch's first batch too.
        first_batch_s = self.workers * self.waited_s / max(1, self.batches)
        start_s = statistics.median(self.starts_s[1:] or self.starts_s)
        return {
            "workers": self.workers,
            "is_persistent": self.is_persistent,
            "batch_size": self.batch_size,
            "items": self.batch_size * (self.batches + max(1, self.workers) * len(self.starts_s)),
            "times_made": self.times_made,
            "starts": len(self.started_at),
            "start_s": max(0.0, start_s - first_batch_s) + self.ending_s,
            "epoch_s": self._epoch_s(start_s),
        }

    def _epoch_s(self, start_s: float) -> float | None:
        later = self.started_at[1:] if len(self.started_at) > 2 else self.started_at
        if len(later) > 1:
            first_start_s = self.starts_s[0] if later is self.started_at else start_s
            return (later[-1] - later[0]) / (len(later) - 1) - first_start_s + start_s
        if self.length and self.batches:
            return start_s + self.length * self.between_s / self.batches
        return None


class Feeds:
    def __init__(self, notebook: Notebook) -> None:
        self.notebook = notebook
        self.made: dict[int, Line] = {}
        self.unstarted: set[int] = set()
        self.feeds: dict[Line, Feed] = {}
        self.is_replaying = False
        self.replayed: dict[int, Any] = {}
        notebook.chapters["loaders"] = self._read
        events.NEW_LOADER.note(self._on_made)
        events.EPOCH.around(self._begin_epoch)
        events.BATCH.around(self._take_batch)

    def _on_made(self, _: Any, loader: Any, *__: Any, **___: Any) -> None:
        self.made[id(loader)] = here()
        self.unstarted.add(id(loader))

    def _begin_epoch(self, get_iterator: events.Listener, loader: Any) -> Any:
        feed = self._start(loader)
        iterator = get_iterator(loader)
        iterator._corewise_feed = feed
        return iterator

    def _take_batch(self, get_batch: events.Listener, iterator: Any) -> Any:
        if self.is_replaying and id(iterator) in self.replayed:
            return copy.deepcopy(self.replayed[id(iterator)])  # a step may change its batch
        feed, asked = vars(iterator).get("_corewise_feed") or Feed(), time.monotonic()
        try:
            batch = get_batch(iterator)
        except StopIteration:
            feed.ending_s = time.monotonic() - asked
            raise
        self._count(feed, asked)
        if self.is_replaying:
            self.replayed[id(iterator)] = copy.deepcopy(batch)
        return batch

    def _start(self, loader: Any) -> Feed:
        feed = self.feeds.setdefault(self.made.get(id(loader)), Feed())
        feed.times_made += id(loader) in self.unstarted
        self.unstarted.discard(id(loader))
        sampler = loader.batch_sampler
        feed.workers, feed.is_persistent = loader.num_workers, loader.persistent_workers
        feed.batch_size = loader.batch_size or getattr(sampler, "batch_size", None) or 1
        try:
            feed.length = len(loader)
        except (TypeError, NotImplementedError):
            feed.length = None
        feed.started_at.append(time.monotonic())
        feed.first_batches = min(max(1, feed.workers), feed.length or sys.maxsize)
        self.notebook.write_if_due()
        return feed

    def _count(self, feed: Feed, asked: float) -> None:
        now = time.monotonic()
        if not feed.first_batches:
            feed.batches += 1
            feed.waited_s += now - asked
            feed.between_s += now - feed.last_at
        elif feed.first_batches == 1:
            feed.starts_s.append(now - feed.started_at[-1])
        feed.first_batches, feed.last_at = max(0, feed.first_batches - 1), now
        self.notebook.write_if_due()

    def _read(self) -> list[dict[str, Any]]:
        feeds = list(self.feeds.items())
        return [{"made": as_json(line), **feed.facts()} for line, feed in feeds if feed.starts_s]


def note_image_sizes(notebook: Notebook) -> None:
    pixels: list[int] = []

    def note(_: Any, image: Any) -> None:
        pixels.append(image.width * image.height)
        del pixels[:-MOST_IMAGES]
        notebook.write_if_due()

    # Not at `open`: a draft asked for after that makes the decoder skip most of the pixels.
    after_import(
        "PIL.ImageFile", lambda module: events.after_call(module.ImageFile, "load_prepare", note)
    )
    notebook.chapters["decoded_pixels"] = lambda: statistics.median_low(pixels or [0])
