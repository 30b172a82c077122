"""Reads the user's source, to turn a file and a line into a `Frame`."""

import ast
import importlib.util
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from corewise.records.inspection import Frame
from corewise.records.notebooks import in_cell, read_script
from corewise.worker.own_code import BUILT_IN_FOLDER, PACKAGE

# By its name alone: the process may have another Python than ours.
LIBRARY = re.compile(r".*/(?:site-packages|dist-packages|lib(?:64)?/python3\.\d+t?)/")
MOST_TEXT = 160
LOOPS = (ast.For, ast.AsyncFor, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass
class ParsedFile:
    lines: list[str] = field(default_factory=list)
    tree: ast.AST = field(default_factory=lambda: ast.parse(""))

    def around(self, line: int) -> list[ast.AST]:
        """The innermost function that holds the line, and then its loops that do."""
        found: list[ast.AST] = []
        for node in ast.walk(self.tree):  # which gives a node before those in it
            if isinstance(node, LOOPS + FUNCTIONS) and node.lineno <= line <= (
                node.end_lineno or 0
            ):
                found = [node] if isinstance(node, FUNCTIONS) else [*found, node]
        return found


class SourceCode:
    def __init__(self, folder: str, redact: Callable[[str], str] = str, root: str = "") -> None:
        """Files are named from `folder`, and opened under `root`."""
        self.folder, self.redact, self.root = os.path.realpath(folder), redact, root
        self.files: dict[str, ParsedFile] = {}
        self.frames: dict[tuple[str, int, str], Frame] = {}

    def frame(self, path: str, line: int, function: str = "") -> Frame:
        key = path, line, function
        if key not in self.frames:
            self.frames[key] = self._frame(path, line, function.rpartition(".")[2])
        return self.frames[key]

    def parsed(self, path: str) -> ParsedFile:
        """Without a tree if it is written for a newer Python than ours."""
        if path not in self.files:
            found = self.files[path] = ParsedFile()
            try:
                text = importlib.util.decode_source(read_script(self.root + path))
                found.lines = text.split("\n")
                found.tree = ast.parse(text)
            except (OSError, SyntaxError, ValueError, RecursionError):
                pass
        return self.files[path]

    def _frame(self, path: str, line: int, function: str) -> Frame:
        if path.startswith(f"{PACKAGE}/") and not path.startswith(BUILT_IN_FOLDER):
            return Frame(f"corewise{path.removeprefix(PACKAGE)}", line, function)
        is_library = LIBRARY.match(path) and not path.startswith(BUILT_IN_FOLDER)
        whole = os.path.normpath(os.path.join(self.folder, path))
        if is_library or not (parsed := self.parsed(whole)).lines:
            return Frame(LIBRARY.sub("", path), line, function)
        around = parsed.around(line)
        cell, cell_line = in_cell(whole, parsed.lines, line)
        return Frame(
            self.name(whole),
            line,
            function,
            is_own=True,
            text=self.redact("".join(parsed.lines[line - 1 : line]).strip())[:MOST_TEXT],
            in_loop=any(isinstance(node, LOOPS) for node in around),
            is_async=any(isinstance(node, ast.AsyncFunctionDef) for node in around),
            cell=cell,
            cell_line=cell_line if cell else 0,
        )

    def name(self, path: str) -> str:
        if path.startswith(BUILT_IN_FOLDER):
            return f"corewise{path.removeprefix(PACKAGE)}"
        real = Path(os.path.realpath(path))
        return str(real.relative_to(self.folder) if real.is_relative_to(self.folder) else real)
