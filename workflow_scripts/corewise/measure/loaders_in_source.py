"""What a script's source may do with a loader later on: change its dataset, or keep its batches."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from corewise.measure.source_code import FUNCTIONS, called_name
from corewise.records.sites import LoaderSite, Site

LOOPS = (ast.For, ast.While)
# What Lightning and Hugging Face's Trainer call in the middle of an epoch, and between epochs.
STEP_CALLBACK, EPOCH_CALLBACK = re.compile("step|batch"), re.compile("epoch")
LOADER_NAME = re.compile(r"(?i)loader|(\b|_)dl(\b|_)|batches")
# A tensor has these too, so a store to one says nothing about the dataset.
TENSOR_ATTRIBUTES = {"data", "grad"}
# These change their first argument.
EDITS = ("shuffle", "setattr")
# The result of each shares the memory of its tensor, or may.
VIEWS = {
    *("contiguous", "cpu", "detach", "flatten", "float", "long", "numpy", "reshape", "squeeze"),
    *("to", "unsqueeze", "view"),
}
Trees = Mapping[str, ast.AST]
Code = list[tuple[str, ast.AST]]


def with_later_uses(loader: LoaderSite, trees: Trees) -> LoaderSite:
    changes = _Changes(loader, trees)
    in_epoch = _with_callees(_during_an_epoch(loader, trees), trees)
    later = _with_callees(_after_it_is_made(loader, trees), trees)
    return replace(
        loader,
        changed_in_epoch=changes.first_in(in_epoch),
        changed_at=changes.first_in(later),
        kept_at=next(_kept_batches(loader, trees), None),
    )


def _nodes(trees: Trees) -> Code:
    return [(file, node) for file, tree in trees.items() for node in ast.walk(tree)]


def _spans(node: ast.AST, line: int) -> bool:
    return getattr(node, "lineno", 0) <= line <= (getattr(node, "end_lineno", 0) or 0)


def _batch_loop(loader: LoaderSite, trees: Trees) -> tuple[str, ast.For] | None:
    """The `for` that took its batches, unless that only hands them on."""
    for site in loader.fetched[:1]:
        for node in ast.walk(trees[site.file]):
            if isinstance(node, ast.For) and node.lineno <= site.line <= (
                node.iter.end_lineno or 0
            ):
                yields = any(isinstance(one, ast.Yield) for one in ast.walk(node))
                return None if yields else (site.file, node)
    return None


def _during_an_epoch(loader: LoaderSite, trees: Trees) -> Code:
    if loop := _batch_loop(loader, trees):
        return [(loop[0], statement) for statement in loop[1].body]
    return [
        (file, node)
        for file, node in _nodes(trees)
        if (isinstance(node, FUNCTIONS) and STEP_CALLBACK.search(node.name))
        or (
            isinstance(node, LOOPS)
            and any(file == site.file and _spans(node, site.line) for site in loader.fetched)
        )
    ]


def _after_it_is_made(loader: LoaderSite, trees: Trees) -> Code:
    def may_run_later(file: str, node: ast.AST) -> bool:
        if isinstance(node, FUNCTIONS):
            return bool(EPOCH_CALLBACK.search(node.name + ast.unparse(node.args)))
        made = loader.made
        is_after = made and file == made.file and getattr(node, "lineno", 0) > made.line
        return isinstance(node, LOOPS) or bool(is_after and isinstance(node, ast.Assign | ast.Expr))

    own = _in_its_class(loader, trees)
    found = [(file, node) for file, node in _nodes(trees) if id(node) not in own]
    return [*(one for one in found if may_run_later(*one)), *_during_an_epoch(loader, trees)]


def _in_its_class(loader: LoaderSite, trees: Trees) -> set[int]:
    """The id of each node in the dataset's own class."""
    classes = (node for _, node in _nodes(trees) if isinstance(node, ast.ClassDef))
    return {id(one) for node in classes if node.name == loader.dataset for one in ast.walk(node)}


def _with_callees(code: Code, trees: Trees) -> Code:
    """With each of the user's functions that it may call, going by their names."""
    left = [(file, node) for file, node in _nodes(trees) if isinstance(node, FUNCTIONS)]
    found = list(code)
    for _, part in found:
        names = {called_name(one.func) for one in ast.walk(part) if isinstance(one, ast.Call)}
        found += [(file, node) for file, node in left if node.name in names - {"__init__"}]
        left = [(file, node) for file, node in left if node.name not in names]
    return found


class _Changes:
    """Tells the statements that may change a loader's dataset."""

    def __init__(self, loader: LoaderSite, trees: Trees) -> None:
        self.variables = set(loader.reads)
        self.attributes = set(loader.attributes) - TENSOR_ATTRIBUTES
        self.names = {"dataset", *loader.reads}
        if loader.made and loader.made.file in trees:
            self.names |= _names_given(trees[loader.made.file], loader.made.line)
        functions = [node for _, node in _nodes(trees) if isinstance(node, FUNCTIONS)]
        self.locals = {id(one) for function in functions for one in _local_stores(function)}
        self.in_its_class = _in_its_class(loader, trees)

    def first_in(self, code: Code) -> Site | None:
        found = [(file, one) for file, part in code for one in ast.walk(part) if self._changes(one)]
        return min(
            (Site(file, getattr(one, "lineno", 0)) for file, one in found), key=str, default=None
        )

    def _changes(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name, ctx=ast.Store()):
                return name in self.variables and id(node) not in self.locals
            case ast.Attribute(value=owner, attr=name, ctx=ast.Store()):
                is_anothers = ast.unparse(owner) == "self" and id(node) not in self.in_its_class
                return self._is_dataset(owner) or (name in self.attributes and not is_anothers)
            case ast.Expr(value=ast.Call(func=call, args=[owner, *_])) if (
                called_name(call) in EDITS
            ):
                return self._is_dataset(owner)
            case (
                ast.Subscript(value=owner, ctx=ast.Store())
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
            ):
                return self._is_dataset(owner)
        return False

    def _is_dataset(self, node: ast.AST) -> bool:
        return not self.names.isdisjoint(re.split(r"[.\[]", ast.unparse(node)))


def _local_stores(function: ast.AST) -> list[ast.Name]:
    nodes = list(ast.walk(function))
    shared = {name for one in nodes if isinstance(one, ast.Global) for name in one.names}
    return [one for one in nodes if isinstance(one, ast.Name) and one.id not in shared]


def _names_given(tree: ast.AST, line: int) -> set[str]:
    """Those in the dataset argument of the call there, but for the functions that it calls."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and _spans(node, line)]
    given = [argument for call in calls for argument in call.args[:1]]
    given += [one.value for call in calls for one in call.keywords if "dataset" in (one.arg or "")]
    functions = {id(node) for call in calls for node in ast.walk(call.func)}
    nodes = (node for argument in given for node in ast.walk(argument) if id(node) not in functions)
    return set(map(called_name, nodes)) - {"", "self"}


def _kept_batches(loader: LoaderSite, trees: Trees) -> Iterator[Site]:
    """The lines that put a batch's tensor into a list, in any loop over a loader from its line."""
    seen = _batch_loop(loader, trees)
    for file, loop in _nodes(trees):
        if isinstance(loop, ast.For) and (
            (file, loop) == seen or _may_go_over(loop, loader, trees)
        ):
            parts = _parts_of_batch(loop)
            for node in ast.walk(loop):
                if any(_is_view(value, parts) for value in _stored_by(node)):
                    yield Site(file, getattr(node, "lineno", 0))


def _may_go_over(loop: ast.For, loader: LoaderSite, trees: Trees) -> bool:
    made, names = loader.made, set(map(called_name, ast.walk(loop.iter)))
    if made is None or made in loader.fetched:  # it is made in the `for` that was seen
        return False
    for node in ast.walk(trees[made.file]):
        if isinstance(node, ast.Assign) and _spans(node, made.line):
            return called_name(node.targets[0]) in names - {""}
    return any(map(LOADER_NAME.search, names))  # a helper makes it, and perhaps the others too


def _parts_of_batch(loop: ast.For) -> set[str]:
    target = loop.target
    is_counted = isinstance(loop.iter, ast.Call) and called_name(loop.iter.func) == "enumerate"
    if is_counted and isinstance(target, ast.Tuple):
        target = target.elts[-1]
    parts = set(map(called_name, ast.walk(target)))
    for node in ast.walk(loop):
        if isinstance(node, ast.Assign) and _is_view(node.value, parts):
            parts |= {one.id for one in ast.walk(node.targets[0]) if isinstance(one, ast.Name)}
    return parts - {""}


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
