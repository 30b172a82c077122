"""`generate` for one prompt reads all the weights for each single token."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    assigned,
    callee,
    is_fixed_in,
    match,
    names,
    operand,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD, AddHelper, Edit, Helper
from corewise.records.sites import Sites

HELPER = Helper("batched", "corewise.worker.plain.batched", "generate_each")


class GenerateInBatches(Rewriting):
    about = "Have transformers generate for several prompts at once."
    headline = "It generates for one prompt at a time."
    words = "generate for 16 prompts at once"
    relieves = ("one_sample", "small_ops")
    restructures = True

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for call in script.calls():
            if callee(call) == "generate" and (loops := script.loops(call)):
                fix = (
                    "Tokenize 16 prompts together, with `padding=True` and "
                    f'`padding_side="left"`, and call `{text(call.func)}` once for them.'
                )
                if "transformers" in text(script.tree):
                    yield Match(call, fix, _edits(script, call, loops[0]))


def _edits(script: Script, call: Any, loop: Any) -> list[Edit]:
    """Only where each prompt's inputs follow from the loop's item alone."""
    is_every_time = script.statement(call) in loop.body and isinstance(loop, ast.For)
    items = is_every_time and (match(loop.iter, "tqdm(ITEMS)", "ITEMS") or {})["ITEMS"]
    if not isinstance(items, ast.Name):
        return []
    for line in loop.body[: loop.body.index(script.statement(call))]:
        made = match(line, "INPUTS = MADE")
        if not (made and isinstance(made["MADE"], ast.Call)):
            continue
        inputs = text(made["INPUTS"])
        given = [one for one in (*call.args, *call.keywords) if inputs in names(one)]
        options = [one for one in call.keywords if one not in given]
        own = assigned(loop) - assigned(loop.target)
        if [text(one) for one in given] not in ([f"**{inputs}"], [inputs]) or own & names(
            made["MADE"]
        ):
            continue
        if not is_fixed_in(loop, call.func, *options):
            continue
        name = script.free_name("generated")
        each = f"({text(made['MADE'])} for {text(loop.target)} in {text(items)})"
        arguments = ", ".join([text(call.func.value), each, *map(text, options)])
        others = (one for one in ast.walk(script.scope(call)) if getattr(one, "id", "") == inputs)
        is_used_again = sum(1 for _ in others) > 2  # beside where it is made and where it is given
        return [
            script.replace(call, name),
            script.replace(loop.target, f"{operand(loop.target)}, {name}"),
            script.replace(
                loop.iter, f"zip({OLD}, {HELPER.function}({arguments}))", HELPER.import_line
            ),
            *([] if is_used_again else [script.replace(line, "")]),
            AddHelper(HELPER),
        ]
    return []


SETTING = GenerateInBatches()
