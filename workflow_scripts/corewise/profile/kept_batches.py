"""Finds a line that keeps a loader's batches. Each one from a worker would hold a file open."""

import ast
import re

from corewise.profile.outline import Outline, calls_in, last_name, line_of, names_in
from corewise.records.sites import LoaderSite, Site

LOADER_NAME = re.compile(r"(?i)loader|(\b|_)dl(\b|_)|batches")
# The result of each of these methods may share the memory of its tensor.
VIEWS = {
    *("contiguous", "cpu", "detach", "flatten", "float", "long", "numpy", "reshape", "squeeze"),
    *("to", "unsqueeze", "view"),
}


def line_that_keeps_batches(loader: LoaderSite, outline: Outline) -> Site | None:
    """One that puts a batch's tensor into a list, in any loop that may go over the loader."""
    seen = outline.batch_loop(loader)
    loops = [(file, node) for file, node in outline.statements if isinstance(node, ast.For)]
    names = _names_of(loader, outline)
    for file, loop in loops:
        over = names_in(loop.iter)
        may_be_it = any(map(LOADER_NAME.search, over)) if names is None else names & over
        if (file, loop) == seen or may_be_it:
            parts = _parts_of_batch(loop)
            for node in ast.walk(loop):
                if any(_is_view(value, parts) for value in _stored_by(node)):
                    return Site(file, line_of(node))
    return None


def _names_of(loader: LoaderSite, outline: Outline) -> set[str] | None:
    """Its variable, and the parameters that it is passed as. None if it may have any name."""
    made = loader.made
    if made is None or made in loader.fetched:  # it is made in the `for` that was seen
        return set()
    assignments = [n for n in outline.around(made.file, made.line) if isinstance(n, ast.Assign)]
    if not assignments:
        return None
    names = {last_name(assignments[-1].targets[0])}
    if function := outline.function_at(made.file, made.line):
        returns = (node for node in ast.walk(function) if isinstance(node, ast.Return))
        if any(names & names_in(node) for node in returns):
            return None
    calls = (call for tree in outline.trees.values() for call in calls_in(tree))
    return names | {name for call in calls for name in _parameters_given(call, names, outline)}


def _parameters_given(call: ast.Call, names: set[str], outline: Outline) -> list[str]:
    found = [one.arg or "" for one in call.keywords if last_name(one.value) in names]
    for _, function in outline.functions.get(last_name(call.func), []):
        arguments = (one for one in ast.walk(function) if isinstance(one, ast.arg))
        parameters = [one.arg for one in arguments if one.arg != "self"]
        pairs = zip(parameters, call.args, strict=False)
        found += [parameter for parameter, value in pairs if last_name(value) in names]
    return found


def _parts_of_batch(loop: ast.For) -> set[str]:
    target = loop.target
    is_counted = isinstance(loop.iter, ast.Call) and last_name(loop.iter.func) == "enumerate"
    if is_counted and isinstance(target, ast.Tuple):
        target = target.elts[-1]
    parts = names_in(target)
    for node in ast.walk(loop):
        if isinstance(node, ast.Assign) and _is_view(node.value, parts):
            parts |= {one.id for one in ast.walk(node.targets[0]) if isinstance(one, ast.Name)}
    return parts


def _stored_by(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Call(func=ast.Attribute(attr="append" | "extend"), args=[value]):
            return [value]
        case ast.AugAssign(op=ast.Add(), value=ast.List() as value):
            return [value]
    return []


def _is_view(node: ast.AST, parts: set[str]) -> bool:
    match node:
        case ast.Name(id=name):
            return name in parts
        case ast.Subscript(value=inner) | ast.Attribute(value=inner, attr="data"):
            return _is_view(inner, parts)
        case ast.Call(func=ast.Attribute(value=inner, attr=method)):
            return method in VIEWS and _is_view(inner, parts)
        case ast.Tuple(elts=values) | ast.List(elts=values):
            return any(_is_view(value, parts) for value in values)
    return False
