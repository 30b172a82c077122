"""Reads a Jupyter notebook as a script, so that it is run, watched and edited like one.

The script has a comment before each code cell, and then one line for each line of the cell.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SUFFIX = ".ipynb"
PYTHON_FILES = (".py", SUFFIX)
MARK = "# %% cell {}, from line {}"
MARKED = re.compile(r"# %% cell (\d+), from line (\d+)$")
# These magics only measure or silence the Python that they are given, so that is run without them.
AROUND_PYTHON = ("time", "timeit", "prun", "capture")
MAGIC_OPTIONS = re.compile(r"^(?:-[nrplsTD] ?\S+\s+|--?\w[\w-]*\s+)*")
NOT_RUN = "  # not run"


class NotebookError(ValueError):
    """The message says where and why."""


@dataclass(frozen=True)
class CodeCell:
    number: int
    """Counted from 1 over all cells, as Jupyter's status bar does."""
    heading: list[str]
    """The lines up to a cell magic; all of the cell's lines, if it is not run."""
    lines: list[str]
    """The rest, as the user wrote them."""
    python: list[str]
    """For each of those, what is run."""

    @property
    def mark(self) -> str:
        return MARK.format(self.number, len(self.heading) + 1)


def is_notebook(path: str) -> bool:
    return path.endswith(SUFFIX)


def read_script(path: str) -> bytes:
    return as_script(path, Path(path).read_bytes())


def as_script(path: str, contents: bytes) -> bytes:
    """Any other file is its own script."""
    if not is_notebook(path):
        return contents
    lines = [line for cell in code_cells(path, contents) for line in (cell.mark, *cell.python)]
    return "".join(f"{line}\n" for line in lines).encode()


def check(name: str, folder: str) -> None:
    """Raises `NotebookError` for one that cannot be run."""
    try:
        script = as_script(name, Path(folder, name).read_bytes())
        compile(script, name, "exec", dont_inherit=True)
    except OSError as error:
        raise NotebookError(f"{name} cannot be read: {error.strerror}") from None
    except SyntaxError as error:
        where = place_in(name, script.decode().split("\n"), error.lineno or 1)
        raise NotebookError(f"{where}: {error.msg}") from None


def not_run(path: str) -> list[str]:
    """Where its shell escapes and its other magics stand, as in `cell 2 line 1`."""
    found = []
    for cell in code_cells(path, Path(path).read_bytes()):
        found += [f"cell {cell.number}"] if cell.heading and not cell.lines else []
        numbered = enumerate(cell.python, len(cell.heading) + 1)
        found += [f"cell {cell.number} line {at}" for at, one in numbered if one.endswith(NOT_RUN)]
    return found


def code_cells(path: str, contents: bytes) -> list[CodeCell]:
    import nbformat

    try:
        notebook = nbformat.reader.reads(contents.decode("utf-8-sig"))  # type: ignore[no-untyped-call]
        cells, language = notebook.cells, notebook.metadata.get("kernelspec", {}).get("language")
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise NotebookError(f"{path} is no notebook of format 4; save it in Jupyter") from None
    if not (language or "python").lower().startswith("python"):
        raise NotebookError(f"{path} is written in {language}, and only Python can be run")
    numbered = enumerate(cells, 1)
    return [_cell(number, cell.source) for number, cell in numbered if cell.cell_type == "code"]


def in_cell(path: str, lines: Sequence[str], line: int) -> tuple[int, int]:
    """The cell, and the line in it, for a line of the file's script. Cell 0 is a plain file."""
    for at in range(min(line, len(lines)) if is_notebook(path) else 0, 0, -1):
        if mark := MARKED.match(lines[at - 1]):
            return int(mark[1]), int(mark[2]) + max(0, line - at - 1)
    return 0, line


def place(name: str, cell: int, line: int) -> str:
    return f"{name} cell {cell} line {line}" if cell else f"{name}:{line}"


def place_in(name: str, lines: Sequence[str], line: int) -> str:
    return place(name, *in_cell(name, lines, line))


def _cell(number: int, source: str) -> CodeCell:
    from IPython.core.inputtransformer2 import TransformerManager

    lines = re.split(r"\r\n|\r|\n", source)
    start = _first_filled(lines)
    if magic := re.match(r"\s*%%(\w+)", "".join(lines[start : start + 1])):
        start = start + 1 if magic[1] in AROUND_PYTHON else len(lines)
    else:
        start = 0
    body = lines[start:]
    python = body[: _first_filled(body)]
    filled = "\n".join(body[len(python) :]) + "\n"
    text = TransformerManager().transform_cell(filled)  # type: ignore[no-untyped-call]
    for line in text.split("\n"):
        if len(python) == len(body):
            break
        is_magic = line.strip() != body[len(python)].strip()
        python.append(_plain(line) if is_magic else line)
        while is_magic and len(python) < len(body) and body[len(python) - 1].endswith("\\"):
            python.append("")  # IPython has joined a continued line to the one before
    return CodeCell(number, lines[:start], body, python)


def _first_filled(lines: list[str]) -> int:
    return next((at for at, line in enumerate(lines) if line.strip()), len(lines))


def _plain(line: str) -> str:
    """Plain Python for a line in which IPython calls its shell."""
    before, shell, rest = line.partition("get_ipython().")
    if not shell:
        return line
    call = ast.parse(rest, mode="eval").body
    assert isinstance(call, ast.Call)
    words = [ast.literal_eval(one) for one in call.args]
    name, text = words if rest.startswith("run_line_magic") else ("", "")
    if name in AROUND_PYTHON:
        return before + MAGIC_OPTIONS.sub("", text)
    if name == "cd":
        folder = text.strip("'\"")
        return f"{before}__import__('os').chdir(__import__('os').path.expanduser({folder!r}))"
    if name in ("env", "set_env") and (pair := re.fullmatch(r"(\w+)\s*[= ]\s*(.+)", text)):
        return f"{before}__import__('os').environ[{pair[1]!r}] = {pair[2]!r}"
    if name == "run" and re.fullmatch(r"\S+\.py", text):
        return f"{before}globals().update(__import__('runpy').run_path({text!r}, None, '__main__'))"
    return f"{before}{'[]' if before.strip() else 'pass'}{NOT_RUN}"
