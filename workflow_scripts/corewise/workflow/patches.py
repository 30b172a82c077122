"""Writes each recommended patch into the results folder, and over nobody else's."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from corewise.records.edits import PATCH_OPENING
from corewise.workflow import store

if TYPE_CHECKING:
    from corewise.report.answer import Answer


def ours(results: Path) -> list[Path]:
    files = (
        path for path in results.glob("fix*.patch") if path.is_file() and not path.is_symlink()
    )
    return sorted(path for path in files if _is_ours(path))


def placed(results: Path, answers: "Sequence[Answer]") -> "list[Answer]":
    """The answers, each of which now knows where its patch belongs."""
    names = itertools.chain(["fix.patch"], (f"fix-{n}.patch" for n in itertools.count(2)))
    paths, replaceable = (results / name for name in names), ours(results)
    free = (path for path in paths if path in replaceable or not os.path.lexists(path))
    found = []
    for answer in answers:
        path = next(free) if _patch(answer) or answer.approximate else results / "fix.patch"
        answer = answer.with_patch_at(str(path))
        if answer.approximate:
            others = (
                path.with_stem(f"{path.stem}-approximate{n or ''}") for n in itertools.count()
            )
            path = next(one for one in others if one in replaceable or not os.path.lexists(one))
            answer = replace(answer, approximate=replace(answer.approximate, patch_path=str(path)))
        found.append(answer)
    return found


def write(results: Path, answers: "Sequence[Answer]") -> "list[Answer]":
    answers = placed(results, answers)
    for path in ours(results):
        path.unlink()
    recipes = (one for answer in answers for one in (answer.best, answer.approximate))
    for best in (one for one in recipes if one and one.patch):
        with store.replacing(Path(best.patch_path)) as partial:
            partial.write_bytes(best.patch)
    return answers


def _patch(answer: "Answer") -> bytes:
    return answer.best.patch if answer.best else b""


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.readline() == PATCH_OPENING.encode()
    except OSError:
        return False
