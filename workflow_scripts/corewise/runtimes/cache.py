"""Exports a model once, and keeps the file for as long as its weights, code and versions hold."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import math
import os
import resource
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from corewise.runtimes.ambient import FOLDER_VARIABLE
from corewise.runtimes.calls import NotCoveredError, Parts
from corewise.runtimes.exporting import write_onnx
from corewise.runtimes.quantising import int8_form, write_quantised
from corewise.runtimes.state import model_hash

# Each new checkpoint leaves a file as large as itself.
UNUSED_FOR_S = 14 * 24 * 3600
MARK = "export.json"


class Export:
    def __init__(self, folder: Path, is_new: bool) -> None:
        self.folder, self.is_new = folder, is_new
        self.facts: dict[str, Any] = json.loads((folder / MARK).read_text(encoding="utf-8"))

    def covers(self, shapes: Sequence[Sequence[int]]) -> bool:
        import torch

        if "refusal" in self.facts:
            return False
        if list(map(len, shapes)) != list(map(len, self.facts["sizes"])):
            return False
        pairs = [pair for one in zip(self.facts["sizes"], shapes) for pair in zip(*one)]
        names = {name: size for name, size in pairs if name.isidentifier()}
        conditions = [*(f"({name}) == {size}" for name, size in pairs), *self.facts["conditions"]]
        try:
            return all(eval(one, {"math": math, "torch": torch, **names}) for one in conditions)
        except (ArithmeticError, NameError):
            return False

    def file(self, runtime: str, precision: str) -> Path:
        whole = self.folder / "model.onnx"
        if precision != "int8":
            return whole
        form = int8_form(runtime)
        small = self.folder / f"model-{form}.onnx"
        with _locked(self.folder):
            if not small.exists():
                write_quantised(whole, small, form)
        return small


def exported(module: Any, inputs: Parts, form: Any) -> Export:
    """One that covers this call: for any sizes if it can be, and else for these alone."""
    from importlib.metadata import version

    shapes = [list(tensor.shape) for tensor in inputs.tensors]
    identity = [model_hash(module), repr(form), *map(version, ("torch", "onnx", "onnxscript"))]
    for is_free in (True, False):
        key = [identity, list(map(len, shapes)) if is_free else shapes]
        folder = _home() / hashlib.sha256(repr(key).encode()).hexdigest()[:20]
        with _locked(folder):
            if is_new := not (folder / MARK).exists():
                _fill(folder, module, inputs, is_free)
        found = Export(folder, is_new)
        if found.covers(shapes):
            return found
    raise NotCoveredError(found.facts.get("refusal", "its export does not fit its own inputs"))


def _home() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "exported_models")
    return Path(os.environ.get(FOLDER_VARIABLE) or usual)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Workers that start together wait for the one that exports."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "last-use", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _fill(folder: Path, module: Any, inputs: Parts, sizes_vary: bool) -> None:
    for use in folder.parent.glob("*/last-use"):
        if (use.parent / MARK).exists() and use.stat().st_mtime < time.time() - UNUSED_FOR_S:
            shutil.rmtree(use.parent, ignore_errors=True)
    began = time.monotonic()
    try:
        facts = write_onnx(module, inputs, str(folder / "model.onnx"), sizes_vary)
    except NotCoveredError as error:
        facts = {"refusal": str(error)}
    facts["seconds"] = time.monotonic() - began
    facts["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    partial = folder / f"{MARK}.partial"
    partial.write_text(json.dumps(facts), encoding="utf-8")
    partial.replace(folder / MARK)
