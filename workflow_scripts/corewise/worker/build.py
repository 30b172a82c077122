"""Builds the workload in this process, with its settings in force."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from corewise.records.spec import Spec
from corewise.worker import enforce, native, observers, sandboxed
from corewise.worker.imports import after_import
from corewise.worker.task import SEEDERS, Task, as_task, find_function, seed


@dataclass(frozen=True)
class Built:
    function: Callable[..., Any]
    task: Task
    cpus_at_start: int
    cpus_after_import: int
    overrides: list[str]
    """What variables alone did not achieve, so that we had to set it by a call."""
    pools: list[str]
    """The thread pools that were loaded by the end of the build."""
    first_batches: list[Any] = field(default_factory=list)
    """Loaded once, for all the threads that share this build."""


def build(spec: Spec, mask: list[int] | None) -> Built:
    """`mask` is where this process must run, or None to leave that to the workload."""
    sandboxed.install_if_asked()
    observers.install_if_asked()
    if mask is not None:
        native.set_affinity(mask)
    cpus_at_start = cpus_after_import = len(os.sched_getaffinity(0))

    def on_torch(_: object) -> None:
        nonlocal cpus_after_import
        cpus_after_import = len(os.sched_getaffinity(0))
        enforce.before_build(spec.settings)

    after_import("torch", on_torch)
    if spec.is_forked and spec.native_threads is not None:
        native.set_threads(spec.native_threads)  # what the variables would have done
    random.seed(0)
    for library, seeder in SEEDERS.items():
        after_import(library, seeder)
    function = find_function(spec.use)
    seed()
    arguments = spec.params | enforce.arguments(spec.settings, function)
    task = as_task(function(**arguments))
    overrides = []
    if mask is not None and os.sched_getaffinity(0) != set(mask):
        native.set_affinity(mask)
        overrides.append("affinity")
    if spec.native_threads is not None:
        overrides += native.set_threads(spec.native_threads)
    if task.shape != "steps" and hasattr(task.model, "train"):
        task.model.train(task.shape == "training")
    enforce.after_build(spec.settings, task, arguments)
    pools = list(native.thread_counts())
    sys.stdout.flush()
    return Built(function, task, cpus_at_start, cpus_after_import, overrides, pools)
