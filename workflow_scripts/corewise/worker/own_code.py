"""Tells the user's own files from the libraries' and from ours."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from corewise.records.notebooks import is_notebook, place_in
from corewise.sandbox import COPY_VARIABLE

STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))
PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
# They are ordinary workloads, and have lines to name like any other.
BUILT_IN_FOLDER = f"{PACKAGE}/worker/workloads/"


def outside_copy(path: str) -> str:
    """The user's own file, for a path that may lie in a copy of the project."""
    return path.removeprefix(os.environ.get(COPY_VARIABLE, ""))


def real_path(path: str) -> str:
    return outside_copy(os.path.realpath(path))


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


@functools.cache
def is_own(path: str) -> bool:
    if is_installed(path) or not os.path.isfile(path):
        return False
    path = real_path(path)
    others = (STANDARD_LIBRARY, PACKAGE, os.path.realpath(os.environ.get("TMPDIR", PACKAGE)))
    return not is_installed(path) and not path.startswith(tuple(f"{top}/" for top in others))


def file_of(module: Any) -> str:
    """Empty if it has none. Asking a lazy module for an attribute would load it."""
    path = getattr(module, "__dict__", {}).get("__file__")
    return path if isinstance(path, str) else ""


def own_files(modules: Iterable[Any]) -> list[str]:
    return sorted({real_path(path) for path in map(file_of, modules) if is_own(path)})


def own_lines() -> Iterator[tuple[str, int]]:
    """The user's own files and lines that led here, the innermost first."""
    frame: Any = sys._getframe()
    while frame:
        path = frame.f_code.co_filename
        if is_own(path) or path.startswith(BUILT_IN_FOLDER):
            yield outside_copy(path), frame.f_lineno
        frame = frame.f_back


def own_place() -> str:
    """The innermost of them, as in `train.py:31`."""
    for path, line in own_lines():
        lines = linecache.getlines(path) if is_notebook(path) else []
        return place_in(os.path.basename(path), lines, line)
    return ""
