"""Builds the workload in this process, with its settings in force."""

from __future__ import annotations

import importlib
import os
import sys
from dataclasses import dataclass

from corewise.worker import native, settings
from corewise.worker.spec import Spec
from corewise.worker.task import Task, as_task, find_function, seed


@dataclass(frozen=True)
class Built:
    task: Task
    cpus_at_start: int
    cpus_after_import: int
    overrides: list[str]
    """What variables alone did not achieve, so that we had to set it by a call."""


def build(spec: Spec, mask: list[int] | None) -> Built:
    """`mask` is where this process must run, or None to leave that to the workload."""
    at_start = len(os.sched_getaffinity(0))
    if mask is not None:
        native.set_affinity(mask)
    for library in spec.preload:
        importlib.import_module(library)
    after_import = len(os.sched_getaffinity(0))
    settings.before_build(spec.settings)
    seed()
    function = find_function(spec.use)
    seed()
    task = as_task(function(**spec.params))
    overrides = []
    if mask is not None and os.sched_getaffinity(0) != set(mask):
        native.set_affinity(mask)
        overrides.append("affinity")
    if spec.native_threads is not None:
        overrides += native.set_threads(spec.native_threads)
    if task.shape != "steps" and hasattr(task.model, "train"):
        task.model.train(task.shape == "training")
    settings.after_build(spec.settings, task)
    sys.stdout.flush()
    return Built(task, at_start, after_import, overrides)
