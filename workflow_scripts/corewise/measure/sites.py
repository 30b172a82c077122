"""A script's sites: what its survey saw, and what its source may do later on."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from corewise.measure.events import Events
from corewise.measure.source_code import FUNCTIONS, SourceCode
from corewise.records.sites import LoaderSite, Site, Sites

# By the dotted name that is called.
MENTIONS = {
    "gradients": r"\.backward$|\bautograd\.\w*(grad|jacobian|hessian)$|\boptim\.|\.fit$|Trainer$",
    "validation": r"\.(eval|evaluate|validate)$",
    "checkpoint": r"\btorch\.save$|\bsave_(pretrained|file|model|checkpoint)$",
}
REPEATS = (ast.For, ast.While)


def read_sites(events: Events, pid: int | None, folder: str, env: dict[str, str]) -> Sites | None:
    """None if no Python ran. `env` is what it was started with."""
    facts = events.last_facts(pid)
    if not facts:
        return None
    source = SourceCode(folder)
    told = events.told("sites", pid or events.main_pid())
    if not told:
        return Sites()
    paths = sorted({*events.files(), *_files_in(told[-1])})
    trees = {source.name(path): source.parsed(path).tree for path in paths}
    sites = Sites.from_stored(_renamed(told[-1], source))
    main = source.name(sites.main) if sites.main else ""
    variables = facts["facts"]["variables"]
    sets_variable = any(
        variables.get(n) != env.get(n) for n in ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
    )
    loaders = sorted(sites.loaders, key=lambda loader: -loader.batches)
    return replace(
        sites,
        main=main if main in trees else "",
        has_main_guard=main in trees and _is_guarded(trees[main]),
        sets_threads=sets_variable or "set_num_threads" in sites.calls,
        loaders=[replace(one, changed_at=_changed_at(one, trees)) for one in loaders],
        files=list(trees),
        mentions=_mentions(trees),
    )


def _files_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "is_direct" in value:
        yield os.path.realpath(value["file"])
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _files_in(part)


def _renamed(value: Any, source: SourceCode) -> Any:
    if isinstance(value, list):
        return [_renamed(part, source) for part in value]
    if not isinstance(value, dict):
        return value
    if "is_direct" in value:
        return {**value, "file": source.name(value["file"])}
    return {name: _renamed(part, source) for name, part in value.items()}


def _is_guarded(tree: ast.AST) -> bool:
    """A worker that is not forked runs all that stands outside the guard again."""
    body = getattr(tree, "body", [])
    guards = [
        one for one in body if isinstance(one, ast.If) and "__main__" in ast.unparse(one.test)
    ]
    return bool(guards) and not any(isinstance(one, REPEATS) for one in body)


def _mentions(trees: dict[str, ast.AST]) -> dict[str, Site]:
    found: dict[str, Site] = {}
    for name, tree in trees.items():
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda call: call.lineno):
            for topic, pattern in MENTIONS.items():
                if re.search(pattern, ast.unparse(call.func)):
                    found.setdefault(topic, Site(name, call.lineno))
    return found


def _changed_at(loader: LoaderSite, trees: dict[str, ast.AST]) -> Site | None:
    """A line that stores into its dataset, or calls it for no result, once the loader is made."""
    made = loader.made
    names = {"dataset", *loader.reads}
    if made and made.file in trees:
        names |= _names_given(trees[made.file], made.line)
    for file, tree in trees.items():
        for node, may_run_later in _walk(tree, False, loader.dataset):
            is_after = made is not None and file == made.file
            is_after = is_after and getattr(node, "lineno", 0) > (made.line if made else 0)
            if (may_run_later or is_after) and _changes(node, names, loader.reads):
                return Site(file, getattr(node, "lineno", 0))
    return None


def _walk(node: ast.AST, may_run_later: bool, dataset: str) -> Iterator[tuple[ast.AST, bool]]:
    """Not into the dataset's own class, whose methods run in the workers or are called here."""
    yield node, may_run_later
    is_callback = isinstance(node, FUNCTIONS) and "epoch" in ast.unparse(node.args) + node.name
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.ClassDef) and child.name == dataset):
            yield from _walk(
                child, may_run_later or is_callback or isinstance(node, REPEATS), dataset
            )


def _names_given(tree: ast.AST, line: int) -> set[str]:
    """Those in the dataset argument of the call there."""
    names = set()
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if call.lineno <= line <= (call.end_lineno or 0):
            given = call.args[:1] + [k.value for k in call.keywords if "dataset" in (k.arg or "")]
            for node in (inner for argument in given for inner in ast.walk(argument)):
                if isinstance(node, ast.Attribute):
                    names.add(node.attr)
                elif isinstance(node, ast.Name) and node.id not in ("self", "torch"):
                    names.add(node.id)
    return names


def _changes(node: ast.AST, names: set[str], variables: list[str]) -> bool:
    match node:
        case ast.Name(id=name, ctx=ast.Store()):
            return name in variables
        case (
            ast.Attribute(value=owner, ctx=ast.Store())
            | ast.Subscript(value=owner, ctx=ast.Store())
            | ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
        ):
            return bool(names.intersection(ast.unparse(owner).split(".")))
        case ast.Expr(value=ast.Call(func=function, args=[owner, *_])):
            is_shuffled = ast.unparse(function).endswith(("shuffle", "setattr"))
            return is_shuffled and bool(names.intersection(ast.unparse(owner).split(".")))
    return False
