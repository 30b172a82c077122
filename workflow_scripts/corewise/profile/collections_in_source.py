"""Finds the calls to take out so that only the loops that were timed lose their `gc.collect()`."""

import ast
import itertools
from collections.abc import Iterator, Sequence

from corewise.profile.outline import Outline, last_name
from corewise.records.sites import Call, Site

# A helper that makes only these calls does nothing else on a CPU.
TIDYING = ("collect", "empty_cache", "ipc_collect", "is_available")


def needless_collections(ways: Sequence[Sequence[Site]], outline: Outline) -> list[Call]:
    """Each way has the lines that led to a collection, the innermost first."""
    timed = {(site.file, site.line) for way in ways for site in way}
    found = (_call_to_remove(way, outline, timed) for way in ways)
    return list(dict.fromkeys(filter(None, found)))


def _call_to_remove(
    way: Sequence[Site], outline: Outline, timed: set[tuple[str, int]]
) -> Call | None:
    """Where a function has other callers too, it is the timed caller's line that goes."""
    call, only_tidies, harmless = Call(way[0], "collect"), True, set(TIDYING)
    for site, caller in itertools.pairwise(way):
        function = outline.function_at(site.file, site.line)
        if function is None:
            break
        only_tidies = only_tidies and _only_calls(function, harmless)
        harmless.add(function.name)
        if not timed.issuperset(_uses(function.name, outline)):
            if not only_tidies:
                return None
            call = Call(caller, function.name)
    return call


def _uses(name: str, outline: Outline) -> Iterator[tuple[str, int]]:
    for file, tree in outline.trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Name | ast.Attribute) and last_name(node) == name:
                yield file, node.lineno


def _only_calls(function: ast.FunctionDef | ast.AsyncFunctionDef, names: set[str]) -> bool:
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    statements = (node for node in nodes if isinstance(node, ast.stmt))
    calls = {last_name(node.func) for node in nodes if isinstance(node, ast.Call)}
    return calls <= names and all(
        isinstance(one, ast.Expr | ast.If | ast.Import) for one in statements
    )
