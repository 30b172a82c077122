"""The code's own calls of `gc.collect()`, each of which walks through every object."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from typing import Any

from corewise.changes.base import Loaded, Setting, Situation, Start
from corewise.records.edits import Edit, Remove
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import Sites

COLLECT = gc.collect
# After a dozen steps. Python collects by the count of objects, and not by their size, so this
# much could become gigabytes.
MOST_GARBAGE_MB = 1.0


class GcCollect(Setting):
    about = "With false, the code's calls of gc.collect() do nothing."
    values = "flag"
    default = True
    rank = 2
    relieves = ("garbage_collection",)

    def require(self, value: bool, start: Start) -> None:
        sites = start.sites
        if sites and sites.collections and not sites.needless_collections:
            place, *_ = sites.collections[0]
            raise SkipError(f"code that was not timed may need the gc.collect() at {place} too")

    def check_model(self, value: bool, model: Any, shape: str) -> None:
        COLLECT()  # what the start-up left would not pile up

    def lines(self, value: bool, shape: str | None) -> Lines:
        return Lines(
            after_build=("import gc", "gc.collect = lambda *_: 0  # or take its calls out")
        )

    def holds(self, value: bool, loaded: Loaded) -> bool:
        if (garbage_mb := _garbage_mb()) > MOST_GARBAGE_MB:
            raise SkipError(
                f"it needs its gc.collect(): without it, {garbage_mb:,.0f} MiB piled up in "
                "reference cycles within a few steps"
            )
        return True

    def trials(self, situation: Situation) -> Sequence[bool]:
        sites = situation.profile.sites
        collects = bool(sites.collections) if sites else self.relieves[0] in situation.causes
        return [False] if collects else []

    def phrase(self, value: bool) -> str:
        return "no gc.collect()"

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return [Remove(call.site, call.callee) for call in sites.needless_collections]


def _garbage_mb() -> float:
    """In the tensors, arrays and bytes that only a collection would free."""
    flags, earlier = gc.get_debug(), len(gc.garbage)
    gc.set_debug(gc.DEBUG_SAVEALL)
    COLLECT()
    gc.set_debug(flags)
    garbage = gc.garbage[earlier:]
    del gc.garbage[earlier:]
    # The collector does not track arrays and bytes, so they show only as what garbage holds.
    untracked = [one for one in gc.get_referents(*garbage) if not gc.is_tracked(one)]
    return sum({id(one): _size(one) for one in (*garbage, *untracked)}.values()) / 2**20


def _size(value: Any) -> float:
    kinds = {kind.__name__ for kind in type(value).__mro__}
    if kinds & {"bytes", "bytearray"}:
        return len(value)
    if "ndarray" in kinds:
        return float(value.nbytes)
    if "TensorBase" in kinds or "_TensorBase" in kinds:
        return _saved_bytes(value) + float(value.numel() * value.element_size())
    return 0


def _saved_bytes(tensor: Any) -> float:
    """A loss that no backward pass followed holds all that its graph has saved."""
    total, waiting, known = 0, [tensor.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is None or node in known:
            continue
        known.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        for name in (name for name in dir(node) if name.startswith("_saved_")):
            try:
                saved = getattr(node, name)
            except RuntimeError:  # a backward pass has freed them all
                return 0
            is_result = getattr(saved, "grad_fn", None) is not None
            total += saved.numel() * saved.element_size() if is_result else 0
    return total


SETTING = GcCollect()
