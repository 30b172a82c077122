"""A statement in a loop that comes to the same result in every iteration."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Iterator
from typing import Any

from corewise.changes.patterns import Script, assigned, names, text
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD
from corewise.records.inspection import REPEATED
from corewise.records.sites import Sites


class ComputeOnce(Rewriting):
    about = "Move what a loop computes from the same inputs each time to before the loop."
    words = "computed once before the loop"
    relieves = ("repeated_work",)

    @property
    def noted(self) -> str:
        return REPEATED

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        statements = [node for node in ast.walk(script.tree) if isinstance(node, ast.Assign)]
        repeated = [one for one in statements if self.was_noted(one, script, sites)]
        for loop in dict.fromkeys(loop for one in repeated for loop in script.loops(one)[:1]):
            fixed = _fixed_statements(loop)
            moved = [one for one in fixed if one in repeated]
            for one in reversed(fixed):  # with those that they depend on
                if one not in moved and assigned(one) & names(*moved):
                    moved.append(one)
            if not moved:
                continue
            moved.sort(key=lambda one: one.lineno)
            blocks = [one for one in script.around(moved[-1]) if isinstance(one, ast.With)]
            before = "\n".join(map(text, moved))
            for block in (one for one in blocks if loop in script.around(one)):
                items = ", ".join(map(text, block.items))
                before = f"with {items}:\n{textwrap.indent(before, '    ')}"
            edits = [script.replace(one, "") for one in moved]
            edits.append(script.replace(loop, f"{before}\n{OLD}"))
            spans = ast.Pass(lineno=moved[0].lineno, end_lineno=moved[-1].end_lineno)
            kept = "`, `".join(sorted(set().union(*map(assigned, moved))))
            yield Match(moved[0], f"Compute `{kept}` once, before the loop.", edits, spans)


def _fixed_statements(loop: Any) -> list[Any]:
    """Those that run in every iteration, and read nothing that the rest of the loop may change."""
    fixed = [one for one in _always_run(loop.body) if isinstance(one, ast.Assign)]
    while True:
        inside = {node for one in fixed for node in ast.walk(one)}
        others = [node for node in ast.walk(loop) if node not in inside]
        stores = [one for one in others if isinstance(getattr(one, "ctx", None), ast.Store)]
        # A rare branch, or a call that is made for its effect, may change what it mentions.
        branches = [one for one in others if isinstance(one, ast.If)]
        effects = [one.value for one in others if isinstance(one, ast.Expr)]
        owners = [one.func for one in effects if isinstance(one, ast.Call)]
        changing = names(*stores, *owners) | names(*branches) - {"torch", "F", "np"}
        kept = [one for one in fixed if not names(one) & changing and not _accumulates(one, fixed)]
        if kept == fixed:
            return fixed
        fixed = kept


def _always_run(body: list[Any]) -> Iterator[Any]:
    for statement in body:
        yield from _always_run(statement.body) if isinstance(statement, ast.With) else [statement]


def _accumulates(statement: Any, fixed: list[Any]) -> bool:
    """Whether it reads a value that the last iteration has left."""
    at = fixed.index(statement)
    earlier, later = (set().union(*map(assigned, part)) for part in (fixed[:at], fixed[at:]))
    return bool(names(statement.value) & later - earlier)


SETTING = ComputeOnce()
