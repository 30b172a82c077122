"""Finds the lines that may change a loader's dataset, which its workers would not see."""

import ast
import re

from corewise.profile.outline import Code, Outline, calls_in, last_name, line_of, names_in, spans
from corewise.records.sites import LoaderSite, Site
from corewise.system.source_code import FUNCTIONS

LOOPS = (ast.For, ast.While)
# What Lightning and Hugging Face's Trainer call in the middle of an epoch, and between epochs.
STEP_CALLBACK, EPOCH_CALLBACK = re.compile("step|batch"), re.compile("epoch")
# A tensor has these too, so a store to one says nothing about the dataset.
TENSOR_ATTRIBUTES = {"data", "grad"}
# These functions change their first argument.
EDITS = ("shuffle", "setattr")


class DatasetChanges:
    def __init__(self, loader: LoaderSite, outline: Outline) -> None:
        self.loader, self.outline = loader, outline
        self.variables = set(loader.reads)
        self.attributes = set(loader.attributes) - TENSOR_ATTRIBUTES
        self.names = {"dataset", *loader.reads, *self._names_given()}
        self.in_its_class = {
            one
            for _, node in outline.statements
            if isinstance(node, ast.ClassDef) and node.name == loader.dataset
            for one in ast.walk(node)
        }

    def within_an_epoch(self) -> Site | None:
        return self._first_in(self._epoch())

    def after_it_is_made(self) -> Site | None:
        later = [one for one in self.outline.statements if self._may_run_later(*one)]
        return self._first_in([*later, *self._epoch()])

    def _epoch(self) -> Code:
        """The code that runs between two of the loader's batches."""
        if loop := self.outline.batch_loop(self.loader):
            return [(loop[0], statement) for statement in loop[1].body]
        found: Code = [
            (site.file, node)
            for site in self.loader.fetched
            for node in self.outline.around(site.file, site.line)
            if isinstance(node, LOOPS)
        ]
        for name, functions in self.outline.functions.items():
            found += functions if STEP_CALLBACK.search(name) else []
        return found

    def _may_run_later(self, file: str, node: ast.AST) -> bool:
        if node in self.in_its_class:
            return False
        if isinstance(node, FUNCTIONS):
            return bool(EPOCH_CALLBACK.search(node.name + ast.unparse(node.args)))
        made = self.loader.made
        is_after = made is not None and file == made.file and line_of(node) > made.line
        return isinstance(node, LOOPS) or (is_after and isinstance(node, ast.Assign | ast.Expr))

    def _first_in(self, code: Code) -> Site | None:
        nodes = self.outline.with_callees(code)
        found = [(file, line_of(node)) for file, node in nodes if self._changes_it(file, node)]
        return Site(*min(found)) if found else None

    def _changes_it(self, file: str, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name, ctx=ast.Store()):
                return name in self.variables and self._is_global(file, node)
            case ast.Attribute(value=owner, attr=name, ctx=ast.Store()):
                is_anothers = last_name(owner) == "self" and node not in self.in_its_class
                return self._is_dataset(owner) or (name in self.attributes and not is_anothers)
            case ast.Expr(value=ast.Call(func=call, args=[owner, *_])) if last_name(call) in EDITS:
                return self._is_dataset(owner)
            case (
                ast.Subscript(value=owner, ctx=ast.Store())
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
            ):
                return self._is_dataset(owner)
        return False

    def _is_global(self, file: str, name: ast.Name) -> bool:
        function = self.outline.function_at(file, name.lineno)
        return function is None or any(
            isinstance(node, ast.Global) and name.id in node.names for node in ast.walk(function)
        )

    def _is_dataset(self, node: ast.AST) -> bool:
        """Or a part of it, such as `data.items[0]`."""
        while isinstance(node, ast.Attribute | ast.Subscript) and last_name(node) not in self.names:
            node = node.value
        return last_name(node) in self.names

    def _names_given(self) -> set[str]:
        """The names in the loader's dataset argument, but for the functions called there."""
        made = self.loader.made
        if made is None or made.file not in self.outline.trees:
            return set()
        calls = [one for one in calls_in(self.outline.trees[made.file]) if spans(one, made.line)]
        # Where a library makes the loader, any call on the line may be given the dataset.
        making = [one for one in calls if last_name(one.func) == self.loader.name] or calls
        given = [argument for call in making for argument in call.args[:1]]
        given += [k.value for call in making for k in call.keywords if "dataset" in (k.arg or "")]
        functions = {last_name(call.func) for call in calls}
        return {name for argument in given for name in names_in(argument)} - functions - {"self"}
