"""Python that goes through a tensor makes a new tensor of each element."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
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
    words = "one tensor operation in place of a Python loop"

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        plain = torch.Tensor.__iter__

        def iterate(tensor: Any) -> Any:
            note(self.noted)
            return plain(tensor)

        torch.Tensor.__iter__ = iterate

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for pattern, template in {**OF_A_TENSOR, **BY_INDEX}.items():
            for node, holes in script.find(pattern):
                is_plain = isinstance(holes["X"], (ast.GeneratorExp, ast.ListComp, ast.List))
                if not is_plain and (pattern in BY_INDEX or self.was_noted(node, script, sites)):
                    new = template.format(**{name: operand(one) for name, one in holes.items()})
                    yield Match(node, f"Write `{new}`.", [script.replace(node, new)])


SETTING = ElementLoop()
