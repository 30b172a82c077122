"""Writes each recommended patch into the results folder, and over nobody else's."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from corewise.flow import store
from corewise.records.edits import PATCH_OPENING

if TYPE_CHECKING:
    from corewise.report.answer import Answer


def ours(results: Path) -> list[Path]:
    files = (
        path for path in results.glob("fix*.patch") if path.is_file() and not path.is_symlink()
    )
    return sorted(path for path in files if _is_ours(path))


def write(results: Path, answers: "Sequence[Answer]") -> "list[Answer]":
    """Returns the answers, each of which now knows where its patch is."""
    for path in ours(results):
        path.unlink()
    names = itertools.chain(["fix.patch"], (f"fix-{n}.patch" for n in itertools.count(2)))
    paths = (results / name for name in names)
    free = (path for path in paths if not (path.exists() or path.is_symlink()))
    placed = []
    for answer in answers:
        patch = answer.best.patch if answer.best else b""
        path = next(free) if patch else results / "fix.patch"
        if patch:
            with store.replacing(path) as partial:
                partial.write_bytes(patch)
        placed.append(answer.with_patch_at(str(path)))
    return placed


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.readline() == PATCH_OPENING.encode()
    except OSError:
        return False
