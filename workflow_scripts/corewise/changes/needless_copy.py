"""A deep copy that is only read."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.sites import Sites

# Methods that hand out or change what an object holds.
MAY_CHANGE = re.compile(r"_$|^(parameters|train|eval|to|load_state_dict|pop|append|update|step)")


class NeedlessCopy(Rewriting):
    about = "Take out a copy.deepcopy whose result is only read."
    headline = "It makes a deep copy that it only reads."
    words = "no deep copy"

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for node, holes in script.find("COPY = copy.deepcopy(X)", "COPY = deepcopy(X)"):
            block = getattr(script.parents[node], "body", [])
            if node not in block or not isinstance(holes["COPY"], ast.Name):
                continue
            name, later = holes["COPY"].id, block[block.index(node) + 1 :]
            inside = {one for statement in later for one in ast.walk(statement)}
            uses = [n for n in ast.walk(script.scope(node)) if getattr(n, "id", "") == name]
            uses.remove(holes["COPY"])
            # What it was copied from must stay as it is for as long as the copy is read.
            is_left_alone = all(text(holes["X"]) not in text(one) for one in later)
            is_snapshot = "state_dict" in text(holes["X"])
            if (
                is_left_alone
                and not is_snapshot
                and all(one in inside and _only_reads(one, script) for one in uses)
            ):
                edit = script.replace(node.value, text(holes["X"]))
                yield Match(node, f"Write `{name} = {text(holes['X'])}`.", [edit])


def _only_reads(node: Any, script: Script) -> bool:
    """Its parts may be passed on. The copy itself may not, since a function could change it."""
    is_part = False
    while isinstance(parent := script.parents[node], (ast.Attribute, ast.Subscript)):
        if isinstance(parent, ast.Attribute) and MAY_CHANGE.search(parent.attr):
            return False
        node, is_part = parent, True
    is_called = isinstance(parent, ast.Call) and parent.func is node
    is_for_its_effect = is_called and isinstance(script.parents[parent], ast.Expr)
    return isinstance(node.ctx, ast.Load) and (is_part or is_called) and not is_for_its_effect


SETTING = NeedlessCopy()
