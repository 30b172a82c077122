"""Builds a workload once to learn what planning needs: its shape, its files and its pace."""

from __future__ import annotations

import os
import resource
import sys
import sysconfig
import time
from typing import Any

from corewise.records.spec import Spec
from corewise.settings.base import has_images
from corewise.worker.build import build
from corewise.worker.libraries import ImportLog
from corewise.worker.task import SEEDERS
from corewise.worker.worker import Worker


def survey(spec: Spec) -> dict[str, Any]:
    log = ImportLog()
    built = build(spec, None)
    built_at = time.monotonic()
    worker = Worker(spec, built)
    first = worker.first()
    step_s = first["first_step_s"]
    if step_s < 1:  # a first step is often much slower than the rest
        began = time.monotonic()
        worker.run(1)
        step_s = time.monotonic() - began
    import_seconds = log.finish()
    files, libraries = _imports()
    model = built.task.model
    return {
        "shape": built.task.shape,
        "has_model": hasattr(model, "state_dict"),
        "has_images": has_images(model),
        "preload": [name for name in SEEDERS if name in sys.modules],
        "imports": list(import_seconds),
        "import_s": sum(import_seconds.values()),
        "files": files,
        "libraries": libraries,
        "built_at": built_at,
        "ready_at": first["ready_at"],
        "step_s": step_s,
        "memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def _imports() -> tuple[list[str], dict[str, str]]:
    """The user's own source files, and the installed libraries with their versions."""
    standard = os.path.realpath(sysconfig.get_paths()["stdlib"])
    files, libraries = set(), {}
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})
        path = attributes.get("__file__")
        if not isinstance(path, str) or not os.path.isfile(path):
            continue
        if name.split(".")[0] in ("corewise", "__main__", "__mp_main__", "sitecustomize"):
            continue
        path = os.path.realpath(path)
        if "/site-packages/" in path or "/dist-packages/" in path:
            if "." not in name and not name.startswith("_"):
                version = attributes.get("__version__")
                libraries[name] = str(version) if isinstance(version, str) else ""
        elif not path.startswith((standard, os.path.realpath(os.environ["TMPDIR"]))):
            files.add(path)
    return sorted(files), libraries
