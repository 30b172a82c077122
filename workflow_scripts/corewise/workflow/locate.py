"""Finds a workload's interpreters and files on the disk, and runs none of its code."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from corewise.advise.diffs import DiffError, applied
from corewise.config import matrix
from corewise.config.schema import Workload
from corewise.config.source import ConfigError, Place, Source
from corewise.measure import fingerprint
from corewise.measure.installation import read_installation
from corewise.measure.target import Target
from corewise.records.notebooks import NotebookError
from corewise.records.work import Installation, Interpreter, Profile
from corewise.targets import target_of
from corewise.workflow.folders import Folders
from corewise.workflow.store import read_json


class Python(NamedTuple):
    executable: str
    installation: Installation


class Located(NamedTuple):
    pythons: dict[str, Python]
    """By the name in the config; "" if it has none."""
    files: list[str]
    target: Target


class Locator:
    def __init__(self, source: Source, index: int, workload: Workload, folder: str) -> None:
        self.source, self.index, self.workload, self.folder = source, index, workload, folder
        unsurveyed = {"": Interpreter("", "", Profile())}
        self.target = target_of(next(matrix.works(workload, unsurveyed, {}, folder=folder)))

    def locate(self, folders: Folders) -> Located:
        pythons = {
            name: self._python(at, name) for at, name in enumerate(self.workload.python or [])
        }
        pythons = pythons or {"": self._usual_python()}
        watched = list(self._watched(folders))
        matrix.check_fit(self.source, self.index, self.workload, self.target.modes)
        try:
            self.target.check()
        except FileNotFoundError as error:
            raise self._error(("use",), str(error)) from None
        except NotebookError as error:
            raise self._error(("command",), str(error)) from None
        outputs = read_json(folders.written_by(self.target.label), [])
        named = [name for name in self.target.named_files() if name not in outputs]
        return Located(pythons, watched + named + self._diffs(), self.target)

    def _diffs(self) -> list[str]:
        """A diff that does not apply is an error now, and not after minutes of tuning."""
        for at, name in enumerate(self.workload.try_):
            try:
                if not self.target.is_command:
                    raise DiffError("only a `command` can be patched")
                applied(
                    Path(self.folder, name).read_bytes(),
                    lambda file: Path(self.folder, file).read_bytes(),
                )
            except (DiffError, OSError) as error:
                why = error.strerror if isinstance(error, OSError) else error
                raise self._error(("try", at), f"{name} cannot be tried: {why}") from None
        return list(self.workload.try_)

    def _error(self, place: Place, message: str) -> ConfigError:
        return self.source.error(("workloads", self.index, *place), message)

    def _python(self, at: int, name: str) -> Python:
        path = os.path.expanduser(name)
        beside = os.path.abspath(os.path.join(self.folder, path))
        executable = shutil.which(f"{beside}/bin/python") or shutil.which(beside)
        if "/" not in path:
            executable = executable or shutil.which(path)
        if executable is None:
            hint = "give the path of a python program, such as .venv/bin/python"
            raise self._error(("python", at), f'there is no interpreter "{name}"; {hint}')
        try:
            return self._read(executable)
        except ValueError as error:
            raise self._error(("python", at), f'"{name}" {error}; choose another') from None

    def _usual_python(self) -> Python:
        try:
            return self._read(self.target.usual_python())
        except ValueError:  # the work may not be Python at all
            return Python(sys.executable, Installation("", {}))

    def _read(self, executable: str) -> Python:
        pythonpath = self.workload.env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        return Python(os.path.abspath(executable), read_installation(executable, pythonpath))

    def _watched(self, folders: Folders) -> Iterator[str]:
        ours = tuple(os.path.abspath(path) + "/" for path in (folders.results, ".snakemake"))
        for at, pattern in enumerate(self.workload.watch):
            matches = fingerprint.watched_files(self.folder, pattern)
            if not matches:
                message = f'"{pattern}" matches no file; paths start from the config\'s folder'
                raise self._error(("watch", at), message)
            for name in matches:
                if not os.path.abspath(os.path.join(self.folder, name)).startswith(ours):
                    yield name
