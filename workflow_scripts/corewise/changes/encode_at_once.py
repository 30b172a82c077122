"""sentence-transformers sorts its texts by length, which it can do only within one call."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from corewise.changes.patterns import (
    Script,
    callee,
    is_fixed_in,
    match,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD
from corewise.records.sites import Sites


class EncodeAtOnce(Rewriting):
    about = "Give a sentence-transformers model all its texts in one call."
    headline = "It encodes its texts in small pieces, so they cannot be sorted by length."
    words = "one encode call for all texts"
    relieves = ("padding", "one_sample")
    restructures = True

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for call in script.calls():
            if (
                callee(call) != "encode"
                or len(call.args) != 1
                or "sentence_transformers" not in text(script.tree)
            ):
                continue
            options = "".join(f", {text(one)}" for one in call.keywords)
            whole = f"{text(call.func)}({{}}{options.replace('{', '{{').replace('}', '}}')})"
            each = match(script.parents[call], "[CALL for TEXT in TEXTS]")
            if each and text(each["TEXT"]) == text(call.args[0]):
                new = f"list({whole.format(text(each['TEXTS']))})"
                yield Match(call, f"Write `{new}`.", [script.replace(script.parents[call], new)])
            for loop in script.loops(call)[:1]:
                if isinstance(loop, ast.For) and is_fixed_in(loop, call.func, *call.keywords):
                    yield from _in_a_loop(script, call, loop, whole)


def _in_a_loop(script: Script, call: ast.Call, loop: ast.For, whole: str) -> Iterator[Match]:
    given = call.args[0]
    for line, holes in script.find("NAME = TEXTS[FIRST:LAST]", within=loop):
        given = line.value if text(holes["NAME"]) == text(given) else given
    if (chunk := match(given, "TEXTS[FIRST:LAST]")) and is_fixed_in(loop, chunk["TEXTS"]):
        name, at_once = script.free_name("vectors"), whole.format(text(chunk["TEXTS"]))
        edits = [
            script.replace(call, f"{name}[{text(chunk['FIRST'])} : {text(chunk['LAST'])}]"),
            script.replace(loop, f"{name} = {at_once}\n{OLD}"),
        ]
    elif text(given) == text(loop.target):
        texts = (match(loop.iter, "tqdm(TEXTS)", "TEXTS") or {})["TEXTS"]
        name, at_once = script.free_name("vector"), whole.format(text(texts))
        edits = [
            script.replace(call, name),
            script.replace(loop.target, f"{OLD}, {name}"),
            script.replace(loop.iter, f"zip({OLD}, {at_once})"),
        ]
    else:
        return
    yield Match(call, f"Call `{at_once}` once: it sorts by length, and keeps the order.", edits)


SETTING = EncodeAtOnce()
