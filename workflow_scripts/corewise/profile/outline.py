"""An index of the user's source, for questions about code that no run has reached."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping

from corewise.records.sites import LoaderSite
from corewise.system.source_code import FUNCTIONS

# Nodes, each with the name of its file.
Code = list[tuple[str, ast.AST]]


class Outline:
    def __init__(self, trees: Mapping[str, ast.AST]) -> None:
        self.trees = trees
        self.statements: Code = [
            (file, node)
            for file, tree in trees.items()
            for node in ast.walk(tree)
            if isinstance(node, ast.stmt)
        ]
        self.functions: dict[str, Code] = defaultdict(list)
        for file, node in self.statements:
            if isinstance(node, FUNCTIONS):
                self.functions[node.name].append((file, node))

    def around(self, file: str, line: int) -> list[ast.AST]:
        """The statements that hold the line, the outermost first."""
        return [node for its, node in self.statements if its == file and spans(node, line)]

    def function_at(self, file: str, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        around = reversed(self.around(file, line))
        return next((node for node in around if isinstance(node, FUNCTIONS)), None)

    def with_callees(self, code: Code) -> Code:
        """Every node of the code, and of each function that it may call, going by their names."""
        found: Code = []
        seen: set[ast.AST] = set()
        left, called = list(code), {"__init__"}  # a new object is not one that is in use
        while left:
            file, node = left.pop()
            if node not in seen:
                seen.add(node)
                found.append((file, node))
                left += [(file, child) for child in ast.iter_child_nodes(node)]
                if isinstance(node, ast.Call) and (name := last_name(node.func)) not in called:
                    called.add(name)
                    left += self.functions.get(name, [])
        return found

    def batch_loop(self, loader: LoaderSite) -> tuple[str, ast.For] | None:
        """The `for` that took the loader's batches, unless it only yields them to another."""
        for site in loader.fetched[:1]:
            for node in self.around(site.file, site.line):
                if isinstance(node, ast.For) and site.line <= (node.iter.end_lineno or 0):
                    yields = any(isinstance(one, ast.Yield) for one in ast.walk(node))
                    return None if yields else (site.file, node)
        return None


def spans(node: ast.AST, line: int) -> bool:
    return line_of(node) <= line <= (getattr(node, "end_lineno", 0) or 0)


def line_of(node: ast.AST) -> int:
    return getattr(node, "lineno", 0)


def last_name(node: ast.AST) -> str:
    """The last part of a name such as `gc.collect`; empty for any other node."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def names_in(node: ast.AST) -> set[str]:
    return set(map(last_name, ast.walk(node))) - {""}


def calls_in(node: ast.AST) -> Iterator[ast.Call]:
    return (one for one in ast.walk(node) if isinstance(one, ast.Call))
