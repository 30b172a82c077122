"""A model, a tokenizer, a transform or a file that is built or read again and again."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from corewise.changes.base import Odds
from corewise.changes.patterns import (
    Script,
    callee,
    is_fixed_in,
    names,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD
from corewise.records.sites import Sites

LOADS = re.compile(
    r"\.from_pretrained$|\b(SentenceTransformer|CrossEncoder|pipeline|get_encoding|read_csv)$"
    r"|\b(read_parquet|read_json|read_pickle|loadtxt|MelSpectrogram|MFCC|Resample|Spectrogram)$"
    r"|^(torch|np|numpy|joblib|spacy|torch\.hub)\.load$"
)
# A few, for a function that takes turns between a tokenizer and a model, or two files.
MOST_KEPT = 4


class LoadOnce(Rewriting):
    about = "Keep what a loop loads or builds again with the same arguments."
    headline = "It loads or builds the same thing again and again."
    words = "load it once"
    odds = Odds.LIKELY  # its arguments may differ each time
    relieves = ("reloading", "slow_items")

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        saves = any(re.match("save|dump|to_(csv|parquet)", callee(one)) for one in script.calls())
        for call in script.calls():
            top = [call, *script.around(call)][-2]
            if not LOADS.search(text(call.func)) or top is script.statement(call):
                continue
            if not all(is_fixed_in(loop, call) for loop in script.loops(call)[:1]):
                continue
            scope = script.scope(call)
            parameters = {one.arg for one in ast.walk(scope) if isinstance(one, ast.arg)}
            if getattr(scope, "name", "") == "__getitem__" and names(call) & parameters - {"self"}:
                continue  # it reads each item's own file
            if not (script.loops(call) or scope is not script.tree):
                continue
            name = script.free_name(f"{callee(call).lower()}_once")
            cached = f"{name} = functools.lru_cache({MOST_KEPT})({text(call.func)})\n{OLD}"
            edits = [script.replace(call.func, name), script.replace(top, cached, "functools")]
            may_be_rewritten = saves and callee(call).startswith(("load", "read"))
            fix = f"Call `{text(call.func)}` once, outside the loop, and keep what it returns."
            yield Match(call, fix, [] if may_be_rewritten else edits)


SETTING = LoadOnce()
