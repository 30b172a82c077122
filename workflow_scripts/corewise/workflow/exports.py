"""Puts each recommended export into the results folder, with the helper that runs it."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from corewise.advise.helpers import source
from corewise.measure.program import EXPORTS
from corewise.workflow import store
from corewise.workflow.folders import Folders

if TYPE_CHECKING:
    from corewise.report.answer import Answer

# No file of a user's has such a name by chance.
OURS = re.compile(r"exported-[0-9a-f]{20}/(model(-int[-\w]+)?\.onnx(\.data)?|exported_model\.py)")


def ours(results: Path) -> list[Path]:
    found = sorted(results.glob("exported-*/*"))
    return [path for path in found if OURS.fullmatch(f"{path.parent.name}/{path.name}")]


def write(folders: Folders, answers: "Sequence[Answer]") -> None:
    """Results that were moved have no cache beside them, and keep the files that they have."""
    wanted = set()
    for recipe in (answer.best for answer in answers if answer.best):
        for export in recipe.exports:
            path, cached = Path(export.path), folders.caches / EXPORTS / export.use.file
            # Beyond 2 GB, the weights are in a file of their own.
            for name in (path.name, f"{path.name}.data"):
                wanted.add(path.with_name(name))
                if cached.with_name(name).exists():
                    with store.replacing(path.with_name(name)) as partial:
                        shutil.copyfile(cached.with_name(name), partial)
            for helper in recipe.helpers:
                wanted.add(path.with_name(helper.file))
                store.write_text(path.with_name(helper.file), source(helper))
    for path in set(ours(folders.results)) - wanted:
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
