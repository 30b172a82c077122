"""Gives a notebook's script what it would have had in a kernel."""

from __future__ import annotations

import ast
import builtins
import linecache
import os
import sys
import traceback

from corewise.records.notebooks import in_cell, is_notebook, place_in


def enter(path: str) -> None:
    os.chdir(os.path.dirname(path))
    os.environ["MPLBACKEND"] = "agg"  # plots are drawn, and no window waits to be closed
    vars(builtins).update(display=display, get_ipython=lambda: None)


def display(*values: object, **_: object) -> None:
    """A model, which `model.eval()` leaves at the end of a cell, is no result."""
    for value in values:
        if value is not None and not callable(value):
            print(repr(value))


def print_error() -> None:
    """The traceback's line numbers are the script's, so its last line names the cell."""
    frames = [one for one in traceback.extract_tb(sys.exc_info()[2]) if is_notebook(one.filename)]
    text = traceback.format_exc().rstrip()
    for frame in frames[-1:]:
        name, lines = os.path.basename(frame.filename), linecache.getlines(frame.filename)
        text += f" (at {place_in(name, lines, frame.lineno or 1)})"
    print(text, file=sys.stderr)


def with_values_shown(tree: ast.Module, path: str, lines: list[str]) -> ast.Module:
    """A cell shows the value of its last statement, so a rehearsal compares that too."""
    last = {in_cell(path, lines, statement.lineno)[0]: statement for statement in tree.body}
    for statement in last.values():
        if isinstance(statement, ast.Expr):
            shown = ast.Call(ast.Name("display", ast.Load()), [statement.value], [])
            statement.value = ast.copy_location(shown, statement.value)
    return tree
