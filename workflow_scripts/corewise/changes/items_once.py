"""Items that come out the same each time are made once, and fetched a batch at a time."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from corewise.changes.base import Bet, Odds, Situation
from corewise.changes.patterns import (
    Script,
    callee,
    keyword,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD, AddHelper, Edit, Helper, SetKeywords
from corewise.records.sites import LoaderSite, Site, Sites

HELPER = Helper("kept_items", "corewise.worker.plain.kept_items", "KeptItems")
# They are made before the first step, in each trial too, so this much is the longest that we try.
MOST_MAKING_S = 20.0
MOST_MEMORY_SHARE = 0.25
# Of a step. Under this, it would gain nothing that could be measured.
LEAST_SHARE = 0.04
# From here it pays as soon as there is a second epoch.
SURE_SHARE = 0.3


class ItemsOnce(Rewriting):
    about = "Make a dataset's items once, and keep them in memory."
    words = "items made once and kept"
    relieves = ("slow_items", "data_loading")
    is_where_time_goes = False

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for loader in _keepable(sites):
            if loader.made is None or loader.made.file != script.name:
                continue
            for call in script.calls():
                dataset = keyword(call, "dataset") or next(iter(call.args), None)
                if call.lineno == loader.made.line and callee(call) == loader.name and dataset:
                    yield Match(call, _fix(loader), _edits(script, call, dataset, loader))

    def bet(self, situation: Situation) -> Bet | None:
        sites, share = situation.profile.sites, situation.shares.get("data", 0)
        if not (sites and super().bet(situation)) or share < LEAST_SHARE:
            return None
        fits = memory_mb(sites) <= MOST_MEMORY_SHARE * situation.machine.memory_mb
        is_sure = share >= SURE_SHARE and situation.epochs > 2
        can_pay = situation.epochs > 1 or not memory_mb(sites)
        return Bet(True, Odds.SURE if is_sure else Odds.LIKELY) if fits and can_pay else None

    def remark(self, sites: Sites) -> str:
        return f"+{memory_mb(sites):,.0f} MiB" if memory_mb(sites) >= 1 else ""


def memory_mb(sites: Sites) -> float:
    return sum(loader.keeping_mb for loader in _keepable(sites))


def _keepable(sites: Sites) -> list[LoaderSite]:
    """A dataset that changes, or has a generator of its own, would give other items later."""
    return [
        loader
        for loader in (*sites.loaders, *sites.idle_loaders)
        if loader.keeping and loader.keeping_s <= MOST_MAKING_S
        if not (loader.holds or loader.changes_as_read or loader.changed_in_epoch)
        if not loader.against_persistent_workers
    ]


def _fix(loader: LoaderSite) -> str:
    if not loader.keeping_mb:
        return "Index its tensors with a whole batch's rows at once, and not item by item."
    what = "up to the first random transform" if loader.keeping.startswith("fixed") else "each time"
    size = f"{loader.keeping_mb:,.0f} MiB"
    return f"Its items come out the same {what}: make them once, and keep them ({size})."


def _edits(script: Script, call: ast.Call, dataset: Any, loader: LoaderSite) -> list[Edit]:
    option = "" if loader.keeping == "items" else f", {loader.keeping}"
    edits: list[Edit] = [AddHelper(HELPER)]
    edits.append(script.replace(dataset, f"{HELPER.function}({OLD}{option})", HELPER.import_line))
    if loader.keeping.startswith("stacked"):
        edits.append(
            SetKeywords(Site(script.name, call.lineno), loader.name, {"collate_fn": "list"})
        )
    return edits


SETTING = ItemsOnce()
