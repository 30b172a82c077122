"""Finds the calls to take out so that only the loops that were timed lose their `gc.collect()`."""

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence

from corewise.measure.source_code import FUNCTIONS, called_name
from corewise.records.sites import Call, Site

# A helper that makes only these calls does nothing else on a CPU.
TIDYING = ("collect", "empty_cache", "ipc_collect", "is_available")


def needless_collections(
    ways: Sequence[Sequence[Site]], trees: Mapping[str, ast.AST]
) -> list[Call]:
    """Each way has the lines that led to a collection, the innermost first."""
    timed = {(site.file, site.line) for way in ways for site in way}
    found = (_call_to_remove(way, trees, timed) for way in ways)
    return list(dict.fromkeys(filter(None, found)))


def _call_to_remove(
    way: Sequence[Site], trees: Mapping[str, ast.AST], timed: set[tuple[str, int]]
) -> Call | None:
    """Where a function has other callers too, it is the timed caller's line that goes."""
    call, only_tidies, harmless = Call(way[0], "collect"), True, set(TIDYING)
    for site, caller in itertools.pairwise(way):
        function = _function_at(trees[site.file], site.line)
        if function is None:
            break
        only_tidies = only_tidies and _only_calls(function, harmless)
        harmless.add(function.name)
        if not timed.issuperset(_uses(function.name, trees)):
            if not only_tidies:
                return None
            call = Call(caller, function.name)
    return call


def _function_at(tree: ast.AST, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, FUNCTIONS) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    return max(around, key=lambda node: node.lineno, default=None)


def _uses(name: str, trees: Mapping[str, ast.AST]) -> Iterator[tuple[str, int]]:
    for file, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Name | ast.Attribute) and called_name(node) == name:
                yield file, node.lineno


def _only_calls(function: ast.FunctionDef | ast.AsyncFunctionDef, names: set[str]) -> bool:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    statements = (node for node in nodes if isinstance(node, ast.stmt))
    calls = {called_name(node.func) for node in nodes if isinstance(node, ast.Call)}
    return calls <= names and all(
        isinstance(one, ast.Expr | ast.If | ast.Import) for one in statements
    )
