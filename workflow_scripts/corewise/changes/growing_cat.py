"""A result that is joined anew in each iteration copies all the earlier ones again."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    match,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD
from corewise.records.sites import Sites

JOINS = re.compile(r"^(torch|np|numpy|pd|pandas)\.(cat|concat|concatenate|vstack|hstack)$")
GROWTHS = (
    "ALL = JOINED",
    "ALL = NEW if ALL is None else JOINED",
    "ALL = JOINED if ALL is not None else NEW",
    "if ALL is None:\n ALL = NEW\nelse:\n ALL = JOINED",
)


class GrowingCat(Rewriting):
    about = "Collect a loop's results in a list, and join them once."
    headline = "It copies all its earlier results again at each step, so it gets slower and slower."
    words = "one join after the loop"
    relieves = ("allocator", "slow_items")

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        taken: set[ast.AST] = set()
        for node in ast.walk(script.tree):
            holes = match(node, *GROWTHS[::-1])
            if holes is None or node in taken or not script.loops(node):
                continue
            whole, parts = text(holes["ALL"]), script.free_name(f"{text(holes['ALL'])}_parts")
            joined = _joining(holes["JOINED"], whole, parts)
            if joined is None or not parts.isidentifier():
                continue
            new, at_the_end = joined
            taken |= set(ast.walk(node))
            fix = f"Append `{text(new)}` to a list, and do `{at_the_end}` once after the loop."
            loops = [loop for loop in script.loops(node) if not _is_used(whole, loop, node, new)]
            if not loops:  # it needs the whole at each step, as a model needs its earlier tokens
                continue
            first = f"[] if {whole} is None else [{whole}]" if "NEW" in holes else f"[{whole}]"
            around = f"{parts} = {first}\n{OLD}\n{whole} = {at_the_end}"
            edits = [
                script.replace(node, f"{parts}.append({text(new)})"),
                script.replace(loops[-1], around),
            ]
            yield Match(node, fix, edits)


def _joining(call: Any, whole: str, parts: str) -> tuple[ast.expr, str] | None:
    """What is added, and the call that joins all the parts."""
    holes = match(call, "NP.append(ALL, NEW, axis=AXIS)")
    if holes and text(holes["ALL"]) == whole:
        return holes["NEW"], f"{text(holes['NP'])}.concatenate({parts}, axis={text(holes['AXIS'])})"
    if not (isinstance(call, ast.Call) and JOINS.match(text(call.func)) and call.args):
        return None
    holes = match(call.args[0], "[ALL, NEW]", "(ALL, NEW)")
    if holes is None or text(holes["ALL"]) != whole:
        return None
    options = map(text, [*call.args[1:], *call.keywords])
    return holes["NEW"], f"{text(call.func)}({', '.join([parts, *options])})"


def _is_used(whole: str, loop: ast.AST, growth: ast.AST, new: ast.AST) -> bool:
    its_own = set(ast.walk(growth)) - set(ast.walk(new))
    others = (one for one in ast.walk(loop) if one not in its_own and hasattr(one, "ctx"))
    return any(text(one) == whole for one in others)


SETTING = GrowingCat()
