"""`nn.MultiheadAttention` returns its weights by default, which rules out its fast kernel."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    callee,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import SetKeywords
from corewise.records.sites import Site, Sites

# Given by position, `need_weights` comes after so many arguments.
BEFORE_IT = 4


class AttentionWeights(Rewriting):
    about = "Pass need_weights=False where a script drops the weights of nn.MultiheadAttention."
    headline = "It computes attention weights that it then drops."
    words = "need_weights=False"
    keeps_arithmetic = True

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        plain = torch.nn.MultiheadAttention.forward

        @functools.wraps(plain)
        def forward(layer: Any, *args: Any, **keywords: Any) -> Any:
            # With dropout the fast kernel is not used on a CPU, and would draw other masks.
            has_dropout = layer.training and layer.dropout
            if "need_weights" not in keywords and len(args) <= BEFORE_IT and not has_dropout:
                note(self.noted)
            return plain(layer, *args, **keywords)

        torch.nn.MultiheadAttention.forward = forward

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for node, holes in script.find("OUT, WEIGHTS = CALL", "CALL[0]"):
            call, kept = holes["CALL"], holes.get("WEIGHTS")
            reads = [n for n in ast.walk(script.scope(node)) if isinstance(n, ast.Name)]
            is_read = kept and any(
                n.id == text(kept) and isinstance(n.ctx, ast.Load) for n in reads
            )
            if is_read or not isinstance(kept or ast.Name("_"), ast.Name):
                continue
            if isinstance(call, ast.Call) and self.was_noted(call, script, sites):
                edit = SetKeywords(
                    Site(script.name, call.lineno), callee(call), {"need_weights": "False"}
                )
                yield Match(
                    call,
                    "Pass `need_weights=False`, so that torch uses its fast attention.",
                    [edit],
                )


SETTING = AttentionWeights()
