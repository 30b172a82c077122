"""Copies definitions out of corewise's own modules, with all that they use and nothing else."""

import ast
import functools
from pathlib import Path

import corewise

ROOT = Path(corewise.__file__).parent.parent


class Excerpt:
    """Definitions stand after those that they use. The standard library stays imported."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.definitions: dict[str, str] = {}
        self.homes: dict[str, str] = {}

    def add(self, module: str, name: str) -> None:
        """Does nothing for a name that the module's top level lacks: a local, or a built-in."""
        statement, source = _top_level(module).get(name, (None, ""))
        if isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("corewise"):
            self.add(str(statement.module), name)
        elif isinstance(statement, ast.ImportFrom):
            self.imports.add(f"from {statement.module} import {name}")
        elif isinstance(statement, ast.Import):
            self.imports.add(source)
        elif statement is not None:
            self._define(module, name, source)

    def text(self) -> str:
        imports = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        text = "\n".join(["from __future__ import annotations", "", *imports, ""])
        was_block = False
        for source in self.definitions.values():
            is_block = source.startswith(("def ", "class ", "@"))
            text += ("\n\n\n" if is_block or was_block else "\n") + source
            was_block = is_block
        return text

    def _define(self, module: str, name: str, source: str) -> None:
        if name in self.homes:
            if self.homes[name] != module:
                raise ValueError(f"{module} and {self.homes[name]} both define {name}")
            return
        self.homes[name] = module
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Name):
                self.add(module, node.id)
        self.definitions[name] = source


@functools.cache
def _top_level(module: str) -> dict[str, tuple[ast.stmt, str]]:
    """Each name that a module binds, with the statement that does so and its text."""
    text = ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")
    lines = text.splitlines()
    found = {}
    for statement in ast.parse(text).body:
        decorators = getattr(statement, "decorator_list", [])
        first = min(node.lineno for node in (statement, *decorators))
        while first > 1 and lines[first - 2].startswith("# "):  # the reason for a constant
            first -= 1
        source = "\n".join(lines[first - 1 : statement.end_lineno])
        for name in _bound_by(statement):
            found[name] = (statement, source)
    return found


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [alias.name.partition(".")[0] for alias in aliases]
    return []
