"""Attention that is written out keeps a score for each pair of positions."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from corewise.changes.base import Odds
from corewise.changes.patterns import (
    Script,
    assigned,
    match,
    names,
    operand,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.sites import Sites

KEYS = ("K.transpose(-2, -1)", "K.transpose(-1, -2)", "K.mT")
PRODUCTS = [form.format(keys) for keys in KEYS for form in ("Q @ {}", "torch.matmul(Q, {})")]
SOFTMAXES = ("S.softmax(-1)", "S.softmax(dim=-1)", "F.softmax(S, dim=-1)", "F.softmax(S, -1)")
FUSED = "torch.nn.functional.scaled_dot_product_attention"


class FusedAttention(Rewriting):
    about = "Use scaled_dot_product_attention where a script writes attention out."
    headline = "It computes attention step by step, where torch has one fused operator."
    words = "scaled_dot_product_attention"
    keeps_arithmetic = True
    odds = Odds.LIKELY  # short sequences gain nothing

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for node, mixed in script.find("W @ V", "torch.matmul(W, V)"):
            statement = script.statement(node)
            block = getattr(script.parents[statement], "body", [])
            earlier = block[: block.index(statement)] if statement in block else []
            steps: list[Any] = []
            weights = match(_value(mixed["W"], earlier, steps), *SOFTMAXES)
            if weights is None:
                continue
            scores = _value(weights["S"], earlier, steps)
            for form, scale in (("P / BY", "1 / {}"), ("P * BY", "{}")):
                scaled = match(scores, form)
                product = scaled and match(_value(scaled["P"], earlier, steps), *PRODUCTS)
                if not (scaled and product):
                    continue
                given = ", ".join(map(text, (product["Q"], product["K"], mixed["V"])))
                new = f"{FUSED}({given}, scale={scale.format(operand(scaled['BY']))})"
                edits = [
                    script.replace(node, new, "torch"),
                    *(script.replace(one, "") for one in steps),
                ]
                dropped = {name for one in steps for name in assigned(one)}
                rest = [one for one in block if one not in (*steps, statement)]
                is_needed = bool(dropped & names(*rest))
                span = ast.Pass(
                    lineno=min(one.lineno for one in (node, *steps)), end_lineno=node.end_lineno
                )
                yield Match(node, f"Write `{new}`.", [] if is_needed else edits, span)


def _value(node: ast.expr, earlier: list[Any], steps: list[Any]) -> Any:
    """What was last assigned to a name. That statement moves from `earlier` to `steps`."""
    for at in reversed(range(len(earlier))) if isinstance(node, ast.Name) else ():
        holes = match(earlier[at], "NAME = VALUE")
        if holes and text(holes["NAME"]) == text(node):
            steps.append(earlier[at])
            del earlier[at:]
            return holes["VALUE"]
    return node


SETTING = FusedAttention()
