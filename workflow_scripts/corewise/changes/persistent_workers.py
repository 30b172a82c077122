"""A DataLoader's workers stay from one epoch to the next, each with its copy of the dataset."""

from __future__ import annotations

from collections.abc import Sequence

from corewise.changes.base import Setting, Situation, Start
from corewise.records.cells import Layout
from corewise.records.edits import TRAINER_OPTIONS, Edit, SetKeywords
from corewise.records.errors import SkipError
from corewise.records.sites import LoaderSite, Sites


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

    def trials(self, situation: Situation) -> Sequence[bool]:
        loaders = situation.profile.sites.loaders if situation.profile.sites else []
        return (
            [True]
            if any(one.workers and self.name not in one.worker_options for one in loaders)
            else []
        )

    def suits(self, value: bool, layout: Layout, situation: Situation) -> bool:
        return layout.mode != "dataloader" or layout.loader_workers != 0

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return [
            SetKeywords(loader.made, loader.name, {self.name: "True"}, needs="num_workers")
            if loader.made and loader.made.is_direct
            else SetKeywords(None, TRAINER_OPTIONS, {f"dataloader_{self.name}": "True"})
            for loader in _with_workers(start.layout, sites)
        ]


def _with_workers(layout: Layout, sites: Sites) -> list[LoaderSite]:
    counts = [loader.workers for loader in sites.loaders]
    if layout.mode == "dataloader" and counts:
        counts[0] = layout.loader_workers or 0
    return [loader for loader, count in zip(sites.loaders, counts) if count]


SETTING = PersistentWorkers()
