"""One of the user's files: finds its nodes by line, and writes it out with some of them changed."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import libcst as cst
from libcst import matchers
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider

from corewise.advise.calls import code_of
from corewise.records.errors import SkipError
from corewise.records.notebooks import place_in

Node = TypeVar("Node", bound=cst.CSTNode)
Statements = list[Any]


@dataclass(frozen=True)
class Rewrite:
    """A statement's change takes and gives a list of statements; any other node's, a node."""

    file: "SourceFile"
    node: cst.CSTNode
    change: Callable[[Any], Any]
    imports: Sequence[str] = ()
    """The modules that its text uses."""
    goes_before: bool = False

    @property
    def place(self) -> str:
        file = self.file
        rows = file.source.decode(errors="replace").split("\n")
        return place_in(file.name, rows, file.lines(self.node)[0])


class SourceFile:
    def __init__(self, name: str, source: bytes) -> None:
        self.name, self.source = name, source
        wrapper = MetadataWrapper(cst.parse_module(source))
        self.module = wrapper.module
        self.positions = wrapper.resolve(PositionProvider)
        self.parents = wrapper.resolve(ParentNodeProvider)

    def lines(self, node: cst.CSTNode) -> range:
        return range(self.positions[node].start.line, self.positions[node].end.line + 1)

    def find(self, kind: type[Node], within: cst.CSTNode | None = None) -> Iterator[Node]:
        """A node comes before those in it."""
        node = within or self.module
        if isinstance(node, kind):
            yield node
        for child in node.children:
            yield from self.find(kind, child)

    def statement_at(self, line: int) -> cst.SimpleStatementLine | None:
        return next((s for s in self.find(cst.SimpleStatementLine) if line in self.lines(s)), None)

    def import_lines(self) -> list[cst.SimpleStatementLine]:
        is_import = matchers.SimpleStatementLine([matchers.Import() | matchers.ImportFrom()])
        found = [one for one in self.module.body if matchers.matches(one, is_import)]
        return [one for one in found if isinstance(one, cst.SimpleStatementLine)]

    def first_library_import(self) -> cst.SimpleStatementLine | None:
        def is_library(line: cst.SimpleStatementLine) -> bool:
            return not _packages(line) <= sys.stdlib_module_names

        return next(filter(is_library, self.import_lines()), None)

    def last_opening_import(self) -> cst.SimpleStatementLine | None:
        """The end of the run of imports that has torch's, or else the first library's."""
        imports = self.import_lines()
        with_torch = (line for line in imports if "torch" in _packages(line))
        last = next(with_torch, None) or self.first_library_import() or next(iter(imports), None)
        if last is not None:
            for following in self.module.body[self.module.body.index(last) + 1 :]:
                if not isinstance(following, cst.SimpleStatementLine) or following not in imports:
                    break
                last = following
        return last

    def has_imported(self, module: str, up_to: cst.CSTNode) -> bool:
        for line in self.import_lines():
            statement = line.body[0]
            if isinstance(statement, cst.Import) and self.lines(line)[0] <= self.lines(up_to)[0]:
                plain = [alias.evaluated_name for alias in statement.names if not alias.asname]
                if module in (name.partition(".")[0] for name in plain):
                    return True
        return False

    def rewritten(self, rewrites: Sequence[Rewrite]) -> bytes:
        try:
            return self.module.visit(_Rewriter(rewrites)).bytes
        except (AttributeError, ValueError, cst.CSTValidationError) as error:
            raise SkipError(f"two changes to {self.name} are in each other's way") from error

    def statements(self, *lines: str) -> Statements:
        """They take on this file's indentation and line ends as it is written out."""
        return list(cst.parse_module("".join(f"{line}\n" for line in lines)).body)


def _packages(line: cst.SimpleStatementLine) -> set[str]:
    statement = line.body[0]
    if isinstance(statement, cst.Import):
        return {alias.evaluated_name.partition(".")[0] for alias in statement.names}
    module = getattr(statement, "module", None)
    return {code_of(module).partition(".")[0] if module else "."}


class _Rewriter(cst.CSTTransformer):
    def __init__(self, rewrites: Sequence[Rewrite]) -> None:
        self.changes = defaultdict(list)
        # What goes before a line comes first, while that line is still the last of its group.
        for rewrite in sorted(rewrites, key=lambda one: not one.goes_before):
            self.changes[rewrite.node].append(rewrite.change)
        self.emptied: list[cst.SimpleStatementLine] = []

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = updated_node
        if isinstance(node, cst.IndentedBlock | cst.Module):
            node = self._without_emptied(node)
        if isinstance(node, cst.SimpleStatementLine) and not node.body:
            self.emptied.append(node.with_changes(body=[cst.Pass()]))
            return self.emptied[-1]
        if original_node not in self.changes:
            return node
        is_statement = isinstance(node, cst.BaseStatement)
        changed = [node] if is_statement else node
        for change in self.changes[original_node]:
            changed = change(changed) if changed != [] else []  # a removed line takes no more edits
        return cst.FlattenSentinel(changed) if is_statement else changed

    def _without_emptied(self, block: Any) -> Any:
        """The comments above a line that goes stay where they are."""
        body, comments = [], []
        for statement in block.body:
            if statement in self.emptied and len(block.body) > 1:
                comments += statement.leading_lines
            else:
                body.append(
                    statement.with_changes(leading_lines=[*comments, *statement.leading_lines])
                )
                comments = []
        return block.with_changes(body=body, footer=[*comments, *block.footer])
