"""Finds code by its form. In a pattern, a name in capitals stands for any expression."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import Any

from corewise.records.edits import Replace
from corewise.records.sites import Site

LOOPS = (ast.For, ast.While)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.Module)
Holes = dict[str, Any]
text = ast.unparse


class Script:
    """One of the user's files."""

    def __init__(self, name: str, tree: ast.AST) -> None:
        self.name, self.tree = name, tree

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {c: node for node in ast.walk(self.tree) for c in ast.iter_child_nodes(node)}

    def find(self, *patterns: str, within: Any = None) -> Iterator[tuple[Any, Holes]]:
        for node in ast.walk(within or self.tree):
            if (holes := match(node, *patterns)) is not None:
                yield node, holes

    def calls(self, within: Any = None) -> Iterator[ast.Call]:
        return (node for node in ast.walk(within or self.tree) if isinstance(node, ast.Call))

    def around(self, node: ast.AST) -> Iterator[Any]:
        """The nodes that hold it, the innermost first."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def scope(self, node: ast.AST) -> Any:
        return next(one for one in self.around(node) if isinstance(one, SCOPES))

    def statement(self, node: ast.AST) -> Any:
        return next(one for one in (node, *self.around(node)) if isinstance(one, ast.stmt))

    def loops(self, node: ast.AST) -> list[Any]:
        """Those of its own function that repeat it, the innermost first."""
        loops = (one for one in self.around(node) if isinstance(one, LOOPS))
        return [loop for loop in loops if self.scope(loop) is self.scope(node)]

    def free_name(self, wanted: str) -> str:
        wanted, taken = wanted.rpartition(".")[2], names(self.tree)
        while wanted in taken:
            wanted += "_"
        return wanted

    def replace(self, node: Any, new: str, *imports: str) -> Replace:
        return Replace(Site(self.name, node.lineno), node.col_offset, text(node), new, imports)


def match(node: ast.AST, *patterns: str) -> Holes | None:
    """What the holes of the first pattern that fits stand for."""
    for pattern in patterns:
        holes: Holes = {}
        if _fits(node, _parsed(pattern), holes):
            return holes
    return None


def names(*nodes: ast.AST) -> set[str]:
    return {one.id for node in nodes for one in ast.walk(node) if isinstance(one, ast.Name)}


def assigned(node: ast.AST) -> set[str]:
    stores = (one for one in ast.walk(node) if isinstance(getattr(one, "ctx", None), ast.Store))
    return set(map(text, stores))


def is_fixed_in(loop: ast.AST, *nodes: ast.AST) -> bool:
    """Whether the loop assigns nothing that these expressions read."""
    parts = (one for node in nodes for one in ast.walk(node))
    return assigned(loop).isdisjoint(text(one) for one in parts if hasattr(one, "ctx"))


def callee(call: ast.Call) -> str:
    """The last part of its name."""
    return text(call.func).rpartition(".")[2]


def keyword(call: ast.Call, name: str) -> Any:
    return next((one.value for one in call.keywords if one.arg == name), None)


def operand(node: ast.AST) -> str:
    """Its text, in brackets if a method or an operator could not follow it."""
    is_simple = isinstance(node, (ast.Name, ast.Attribute, ast.Call, ast.Subscript))
    return text(node) if is_simple else f"({text(node)})"


@functools.cache
def _parsed(pattern: str) -> ast.AST:
    [statement] = ast.parse(pattern).body
    return statement.value if isinstance(statement, ast.Expr) else statement


def _fits(node: Any, pattern: Any, holes: Holes) -> bool:
    if isinstance(pattern, ast.Name) and pattern.id.isupper():
        return isinstance(node, ast.expr) and text(holes.setdefault(pattern.id, node)) == text(node)
    if isinstance(pattern, list):
        pairs = zip(node, pattern)
        return len(node) == len(pattern) and all(_fits(*pair, holes) for pair in pairs)
    if not isinstance(pattern, ast.AST):
        return bool(node == pattern)
    fields = (name for name in pattern._fields if name not in ("ctx", "type_comment", "kind"))
    return type(node) is type(pattern) and all(
        _fits(getattr(node, name, None), getattr(pattern, name, None), holes) for name in fields
    )
