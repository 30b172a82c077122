"""The last job: prints the answer, and fails the run if a cell failed."""

import os
import re
import sys
from pathlib import Path

from corewise.flow.folders import Folders
from corewise.flow.store import read_json
from corewise.measure.notices import CLEAR_LINE


def show(text: str) -> None:
    if sys.stderr.isatty():
        print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
    plain = not sys.stdout.isatty() or "NO_COLOR" in os.environ
    text = re.sub(r"\x1b\[[0-9;]*m", "", text) if plain else text
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "replace"))
    sys.stdout.flush()


def conclude(folders: Folders, receipt_path: str) -> int:
    receipt = read_json(Path(receipt_path))
    show(receipt["text"])
    return int(receipt["failed"] > 0)
