"""Remembers the user's files and the interpreters that a command was seen to load.

The first sight of each is kept for good. So what differs from it now can go into a round's hash
without a run, and undoing an edit finds the old rounds again.
"""

import contextlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from corewise.measure.fingerprint import hash_file
from corewise.measure.installation import read_installation
from corewise.records.storage import digest
from corewise.records.work import Work


@dataclass(frozen=True)
class LoadedCode:
    path: Path

    @classmethod
    def of(cls, work: Work, cache: Path) -> "LoadedCode":
        return cls(cache / "loaded" / f"{digest([work.folder, work.command])}.json")

    def note(self, files: Iterable[str], pythons: Iterable[str]) -> None:
        known = self._read()
        new = {
            kind: {path: mark(path) for path in paths if path not in known[kind]}
            for kind, mark, paths in (("files", hash_file, files), ("pythons", _packages, pythons))
        }
        if any(new.values()):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            partial = self.path.with_suffix(f".{os.getpid()}")
            partial.write_text(json.dumps({kind: known[kind] | new[kind] for kind in new}))
            partial.replace(self.path)

    def changes(self) -> list[str]:
        """A hash of each that is no longer as it was."""
        known = self._read()
        return sorted(
            now
            for kind, mark in (("files", hash_file), ("pythons", _packages))
            for path, first in known[kind].items()
            if (now := mark(path)) != first
        )

    def _read(self) -> dict[str, dict[str, str]]:
        with contextlib.suppress(OSError, ValueError):
            return dict(json.loads(self.path.read_bytes()))
        return {"files": {}, "pythons": {}}


def _packages(python: str) -> str:
    try:
        return digest(asdict(read_installation(python, None)))
    except ValueError:
        return "gone"
