"""`next(iter(loader))` shuffles all the data, and starts any workers, for each batch."""

from __future__ import annotations

from collections.abc import Iterator

from corewise.changes.patterns import (
    Script,
    is_fixed_in,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD
from corewise.records.sites import Sites


class NewIterator(Rewriting):
    about = "Keep one iterator over a shuffled loader, in place of a new one at each step."
    headline = "It starts its DataLoader anew for every batch."
    words = "keep one iterator over the loader"
    relieves = ("worker_restarts", "data_loading")
    redraws = ("batches",)
    hides_draws = True

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        is_shuffled = any(loader.is_shuffled for loader in sites.loaders[:1])
        for node, holes in script.find("next(iter(LOADER))") if sites.loaders else ():
            loader = text(holes["LOADER"])
            name = script.free_name("batches")
            endless = f"{name} = itertools.chain.from_iterable(itertools.repeat({loader}))"
            loops = [loop for loop in script.loops(node) if is_fixed_in(loop, node)]
            edits = []
            if loops and is_shuffled:  # or else each step has always had the same first batch
                edits = [
                    script.replace(node, f"next({name})"),
                    script.replace(loops[-1], f"{endless}\n{OLD}", "itertools"),
                ]
            yield Match(node, f"Make `{endless}` before the loop, and take `next({name})`.", edits)


SETTING = NewIterator()
