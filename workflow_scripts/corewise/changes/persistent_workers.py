"""A DataLoader's workers stay from one epoch to the next, each with its copy of the dataset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.records.cells import Layout
from corewise.records.edits import TRAINER_OPTIONS, Edit, SetKeywords
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import UNSEEN_CHANGE, LoaderSite, Sites
from corewise.changes.base import Seen, Setting, Situation, Start


class PersistentWorkers(Setting):
    about = "Keep a script's DataLoader workers from one epoch to the next."
    values = "flag"
    default = False
    rank = 4
    not_for_functions = "a function's loader never restarts"
    relieves = ("worker_restarts",)
    redraws = ("loading", "order")  # from the second epoch on

    def require(self, value: bool, start: Start) -> None:
        for loader in _with_workers(start.layout, start.sites) if start.sites else ():
            if loader.against_persistent_workers:
                raise SkipError(loader.against_persistent_workers)

    def on_loader(self, value: bool, arguments: dict[str, Any]) -> None:
        if arguments.get("num_workers"):
            arguments[self.name] = True

    def on_changed_dataset(self, value: bool, loader: Any) -> None:
        if loader.persistent_workers:
            loader._iterator = None  # so this epoch gets new workers, and the right data
            raise SkipError(f"{UNSEEN_CHANGE} between epochs")

    def shows(self, value: bool, seen: Seen) -> bool:
        if not any(loader.num_workers for loader in seen.loaders):
            raise SkipError("persistent_workers needs a DataLoader with workers")
        return any(loader.persistent_workers for loader in seen.loaders)

    def trials(self, situation: Situation) -> Sequence[bool]:
        loaders = situation.profile.sites.loaders if situation.profile.sites else []
        return [True] if any(one.workers and self._restarts(one) for one in loaders) else []

    def with_loader_workers(self, loader: LoaderSite) -> bool | None:
        is_safe = not loader.against_persistent_workers
        return True if is_safe and self._restarts(loader) else None

    def suits(self, layout: Layout) -> bool:
        return layout.mode != "dataloader" or layout.loader_workers != 0

    def lines(self, value: bool, shape: str | None) -> Lines:
        return Lines(loader_arguments=(f"{self.name}=True",))

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return [
            SetKeywords(loader.made, loader.name, {self.name: "True"}, needs="num_workers")
            if loader.made and loader.made.is_direct
            else SetKeywords(None, TRAINER_OPTIONS, {f"dataloader_{self.name}": "True"})
            for loader in _with_workers(start.layout, sites)
        ]

    def _restarts(self, loader: LoaderSite) -> bool:
        """Otherwise no gain could be measured, and no second epoch checked."""
        return loader.is_restarted and self.name not in loader.worker_options


def _with_workers(layout: Layout, sites: Sites) -> list[LoaderSite]:
    counts = [loader.workers for loader in sites.loaders]
    if layout.mode == "dataloader" and counts:
        counts[0] = layout.loader_workers or 0
    return [loader for loader, count in zip(sites.loaders, counts) if count]


SETTING = PersistentWorkers()
