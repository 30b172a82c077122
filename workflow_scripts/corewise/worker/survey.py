"""Builds a workload once to learn what planning needs: its shape, its files and its pace."""

from __future__ import annotations

import os
import resource
import sys
import time
from typing import Any

from corewise.changes.base import has_images
from corewise.records.spec import Spec
from corewise.worker.libraries import ImportLog
from corewise.worker.measured_job import MeasuredJob
from corewise.worker.own_code import file_of, is_installed, own_files
from corewise.worker.plain.stepper import Seat
from corewise.worker.script.datasets import may_shard
from corewise.worker.script.shared_state import held_by
from corewise.worker.task import SEEDERS, Task


def survey(spec: Spec) -> dict[str, Any]:
    log = ImportLog()
    job = MeasuredJob(spec)
    task = job.build(None)
    dataset = _about_dataset(task)  # before it opens anything for its first item
    worker = job.work(job.stepper(task, Seat()))
    first = worker.first()
    step_s = first["first_step_s"]
    if step_s < 1:  # a first step is often much slower than the rest
        began = time.monotonic()
        worker.stepper.run(1)
        step_s = time.monotonic() - began
    import_seconds = log.finish()
    model = task.model
    return {
        "shape": task.shape,
        "has_model": hasattr(model, "state_dict"),
        "has_images": has_images(model),
        "dataset": dataset,
        "preload": [name for name in SEEDERS if name in sys.modules],
        "imports": list(import_seconds),
        "import_s": sum(import_seconds.values()),
        "files": own_files(list(sys.modules.values())),
        "libraries": _libraries(),
        "ready_at": first["ready_at"],
        "step_s": step_s,
        "memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def _about_dataset(task: Task) -> dict[str, Any] | None:
    """Fields of `LoaderSite`."""
    if task.dataset is None:
        return None
    is_iterable = isinstance(task.dataset, sys.modules["torch"].utils.data.IterableDataset)
    return {
        "name": "DataLoader",
        "dataset": type(task.dataset).__name__,
        "is_iterable": is_iterable,
        "may_shard": is_iterable and may_shard(task.dataset, task.loader.get("worker_init_fn")),
        "holds": "" if is_iterable else held_by(task.dataset, task.loader.get("collate_fn")),
    }


def _libraries() -> dict[str, str]:
    """Those that are installed and loaded, with their versions."""
    libraries = {}
    for name, module in list(sys.modules.items()):
        is_public_top = "." not in name and not name.startswith("_")
        if is_public_top and name not in ("corewise", "sitecustomize"):
            path = file_of(module)
            if path and is_installed(os.path.realpath(path)):
                version = vars(module).get("__version__")
                libraries[name] = version if isinstance(version, str) else ""
    return libraries
