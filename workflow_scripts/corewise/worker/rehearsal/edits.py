"""Finds the parts of an edit that must have run before a rehearsal can vouch for it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from typing import Any

# These compute nothing, or run only when the script is about to fail.
HARMLESS = (
    *(ast.Raise, ast.Pass, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef),
)


def edited_parts(tree: ast.AST, lines: Collection[int]) -> Iterator[tuple[Any, Any]]:
    """Each statement with the list that holds it, and each `a if b else c` arm with its place."""
    for node in ast.walk(tree) if lines else ():
        for field, value in ast.iter_fields(node):
            if isinstance(node, ast.IfExp) and field != "test" and value.lineno in lines:
                yield value, (node, field)
            for one in value if isinstance(value, list) else ():
                if isinstance(one, ast.stmt) and _must_run(one, lines):
                    yield one, value


def _must_run(statement: ast.stmt, lines: Collection[int]) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    last = statement.lineno if hasattr(statement, "body") else statement.end_lineno or 0
    is_edited = any(line in lines for line in range(statement.lineno, last + 1))
    return is_edited and not (is_text or isinstance(statement, HARMLESS))
