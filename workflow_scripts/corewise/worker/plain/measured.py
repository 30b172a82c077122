"""What was measured. A script has its cell's own values and lines in place of these."""

from __future__ import annotations

import contextlib
from typing import Any

FOLDER = "."
MODULE = "workload"
FUNCTION = "build"
PARAMS: dict[str, Any] = {}
TRAINS = False
WORKERS = 1
NATIVE_THREADS: int | None = None
LOADER_WORKERS: int | None = None
START_METHOD: str | None = None
AS_TODAY = False
LIFTS_BINDING = False
CPUS: list[list[int]] | None = None
PRELOAD: list[str] = []
USUAL_STEPS = 1
ITEMS_PER_STEP = 1.0


def before_build(torch: Any) -> None:
    """As soon as the workload has imported torch."""


def after_build(model: Any) -> Any:
    return model


def after_optimizer(optimizer: Any) -> None:
    """Before its first step."""


def around_forward() -> Any:
    return contextlib.nullcontext()
