"""Python that goes through a tensor makes a new tensor of each element."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    match,
    names,
    operand,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.sites import Sites

# These go through whatever they are given, so the survey must have seen that it is a tensor.
OF_A_TENSOR = {
    "sum(X)": "{X}.sum(0)",
    "max(X)": "{X}.max()",
    "min(X)": "{X}.min()",
    "any(X)": "bool({X}.any())",
    "all(X)": "bool({X}.all())",
    "[A.item() for A in X]": "{X}.flatten().tolist()",
    "sum(A.item() for A in X)": "{X}.sum().item()",
    "sum(1 for A, B in zip(X, Y) if A == B)": "int(({X} == {Y}).sum())",
    "sum(int(A == B) for A, B in zip(X, Y))": "int(({X} == {Y}).sum())",
    "sum(A == B for A, B in zip(X, Y))": "({X} == {Y}).sum(0)",
    "for A in X:\n T += A.item()": "{T} += {X}.sum().item()",
    "for A, B in zip(X, Y):\n if A == B:\n  T += 1": "{T} += int(({X} == {Y}).sum())",
    "for A, B in zip(X, Y):\n if A.item() == B.item():\n  T += 1": "{T} += int(({X} == {Y}).sum())",
    "for A, B in zip(X, Y):\n T += int(A == B)": "{T} += int(({X} == {Y}).sum())",
}
AS_NUMBER = ("int(X)", "float(X)", "bool(X)")
OVER_NUMBERS = "a loop over numbers"
# On lists these would raise at once, which a trial shows.
BY_INDEX = {
    "for I in range(N):\n if X[I] == Y[I]:\n  T += 1": "{T} += int(({X} == {Y})[:{N}].sum())",
    "for I in range(N):\n if X[I].item() == Y[I].item():\n  T += 1": "{T} += int(({X} == "
    "{Y})[:{N}].sum())",
    "for I in range(N):\n T += X[I].item()": "{T} += {X}[:{N}].sum().item()",
}


class ElementLoop(Rewriting):
    about = "Have torch sum, compare or convert a tensor's elements, in place of a Python loop."
    headline = "Python goes through a tensor one element at a time."
    words = "no Python loop over a tensor"

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        plain = torch.Tensor.__iter__

        def iterate(tensor: Any) -> Any:
            note(self.noted)
            if tensor.dim() == 1:
                note(OVER_NUMBERS)
            return plain(tensor)

        torch.Tensor.__iter__ = iterate

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        taken = set()
        for pattern, template in {**OF_A_TENSOR, **BY_INDEX}.items():
            for node, holes in script.find(pattern):
                is_plain = isinstance(holes["X"], (ast.GeneratorExp, ast.ListComp, ast.List))
                if not is_plain and (pattern in BY_INDEX or self.was_noted(node, script, sites)):
                    new = template.format(**{name: operand(one) for name, one in holes.items()})
                    taken.add(node)
                    yield Match(node, f"Write `{new}`.", [script.replace(node, new)])
        lines = {one.line for one in sites.calls.get(OVER_NUMBERS, ()) if one.file == script.name}
        for loop in (one for one in ast.walk(script.tree) if isinstance(one, ast.For)):
            if loop.lineno in lines and loop not in taken and (found := _as_numbers(script, loop)):
                yield found


def _as_numbers(script: Script, loop: ast.For) -> Match | None:
    """Any other loop that only compares its elements, or turns them into numbers."""
    holes = match(loop.iter, "zip(X, Y)", "enumerate(X)", "X") or {}
    targets = names(loop.target)
    if match(loop.iter, "enumerate(X)"):
        targets = names(*getattr(loop.target, "elts", ())[1:])
    edits = [script.replace(one, f"{operand(one)}.tolist()") for one in holes.values()]
    for use in (one for statement in loop.body for one in ast.walk(statement)):
        if isinstance(use, ast.Name) and use.id in targets:
            around = script.parents[use]
            is_index = getattr(around, "slice", None) is use or isinstance(around, ast.Tuple)
            if match(script.parents[around], f"{use.id}.item()") is not None:
                edits.append(script.replace(script.parents[around], use.id))
            elif not (is_index or isinstance(around, ast.Compare) or match(around, *AS_NUMBER)):
                return None
    lists = " and ".join(f"`{operand(one)}.tolist()`" for one in holes.values())
    fix = f"Loop over {lists}, or use masks and `.sum()` on the whole tensor."
    return Match(loop, fix, edits) if targets else None


SETTING = ElementLoop()
