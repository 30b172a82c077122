"""The last job: prints the answer, and fails the run if a cell failed."""

from pathlib import Path

from corewise.flow.folders import Folders
from corewise.flow.store import read_json
from corewise.measure.notices import show


def conclude(folders: Folders, conclusion_path: str) -> int:
    conclusion = read_json(Path(conclusion_path))
    show(conclusion["text"])
    return int(conclusion["failed"] > 0)
