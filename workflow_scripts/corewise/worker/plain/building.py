"""Builds the workload in a plain script."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

from corewise.worker.imports import after_import
from corewise.worker.native import set_affinity, set_threads
from corewise.worker.plain.measured import (
    CPUS,
    FOLDER,
    FUNCTION,
    LIFTS_BINDING,
    MODULE,
    NATIVE_THREADS,
    PARAMS,
    TRAINS,
    after_build,
    before_build,
)

Workload = dict[str, Any]


def prepare_torch(torch: Any) -> None:
    before_build(torch)
    torch.manual_seed(0)


def build_workload(mask: list[int] | None) -> Workload:
    """The workload imports torch itself, since it may set variables just before."""
    if mask is not None:
        set_affinity(mask)
    elif LIFTS_BINDING:
        mask = sorted(os.sched_getaffinity(0))
    after_import("torch", prepare_torch)
    sys.path[:0] = [os.path.expanduser(FOLDER), "."]
    returned = getattr(importlib.import_module(MODULE), FUNCTION)(**PARAMS)
    workload = {"step": returned} if callable(returned) else dict(returned)
    if mask is not None and os.sched_getaffinity(0) != set(mask):
        set_affinity(mask)
    if NATIVE_THREADS is not None:
        set_threads(NATIVE_THREADS)
    model: Any = workload.get("model")
    if "step" not in workload and hasattr(model, "train"):
        model.train(TRAINS)
    workload["model"] = after_build(model)
    return workload


def cpus_of(rank: int) -> list[int] | None:
    return CPUS[rank] if CPUS else None
