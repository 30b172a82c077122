"""A transformers pipeline that is called for one text at a time runs its model on each alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from corewise.changes.base import Odds
from corewise.changes.patterns import Script, assigned, callee, is_fixed_in, match, names, text
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD, AddHelper, Edit, Helper, SetKeywords
from corewise.records.sites import Site, Sites

HELPER = Helper("batched", "corewise.worker.plain.batched", "pipeline_each")


class PipelineInBatches(Rewriting):
    about = "Give a transformers pipeline its texts in batches, sorted by length."
    headline = "It calls its pipeline for one text at a time."
    words = "batches of 16 texts for the pipeline"
    odds = Odds.LIKELY  # long texts fill the cores by themselves
    relieves = ("one_sample", "small_ops")
    restructures = True

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        pipelines = {
            text(holes["NAME"])
            for _, holes in script.find("NAME = MADE")
            if isinstance(holes["MADE"], ast.Call) and callee(holes["MADE"]) == "pipeline"
        }
        for call in script.calls():
            is_batched = any(one.arg == "batch_size" for one in call.keywords)
            if text(call.func) in pipelines and call.args and not is_batched:
                fix = f"Call `{text(call.func)}(texts, batch_size=16)` once, sorted by length."
                yield Match(call, fix, _edits(script, call))


def _repeats(node: ast.AST) -> bool:
    return isinstance(node, (ast.For, ast.While, ast.ListComp, ast.GeneratorExp))


def _edits(script: Script, call: Any) -> list[Edit]:
    """In a loop, only where each text follows from the loop's item alone."""
    given, options = call.args[0], [*call.args[1:], *call.keywords]
    if not any(map(_repeats, script.around(call))):
        return [SetKeywords(Site(script.name, call.lineno), callee(call), {"batch_size": "16"})]
    listing = next((one for one in script.around(call) if isinstance(one, ast.ListComp)), None)
    if listing and len(listing.generators) == 1 and not listing.generators[0].ifs:
        loop: Any = listing.generators[0]
    else:
        loop = next(iter(script.loops(call)), None)
        if listing or not (isinstance(loop, ast.For) and script.statement(call) in loop.body):
            return []
        for _, holes in script.find("NAME = VALUE", within=loop):
            given = holes["VALUE"] if text(holes["NAME"]) == text(given) else given
    own = assigned(loop) - assigned(loop.target)
    if own & names(given) or not is_fixed_in(loop, call.func, *options):
        return []
    items = text((match(loop.iter, "tqdm(ITEMS)", "ITEMS") or {})["ITEMS"])
    is_the_item = text(given) == text(loop.target)
    texts = items if is_the_item else f"({text(given)} for {text(loop.target)} in {items})"
    arguments = ", ".join([text(call.func), texts, *map(text, options)])
    name = script.free_name("answer")
    target = OLD if isinstance(loop.target, ast.Name) else text(loop.target)
    return [
        script.replace(call, name),
        script.replace(loop.target, f"{target}, {name}"),
        script.replace(
            loop.iter, f"zip({OLD}, {HELPER.function}({arguments}))", HELPER.import_line
        ),
        AddHelper(HELPER),
    ]


SETTING = PipelineInBatches()
