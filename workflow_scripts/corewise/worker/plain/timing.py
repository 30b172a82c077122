"""Times the workers of a plain script."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import Any

from corewise.worker.plain.measured import ITEMS_PER_STEP, USUAL_STEPS
from corewise.worker.plain.shapes import Repeat


def time_steps(repeat: Repeat, side_by_side: int, rank: int = 0, barrier: Any = None) -> None:
    """`side_by_side` workers each take steps of their own. The first one prints their rate."""
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else USUAL_STEPS
    repeat(steps // 10 + 2)  # warm-up
    if barrier is not None:
        barrier.wait()
    started = time.perf_counter()
    repeat(steps)
    if barrier is not None:
        barrier.wait()
    if rank == 0:
        items = ITEMS_PER_STEP * steps * side_by_side
        print(f"{items / (time.perf_counter() - started):.6g} items/s")


def run_all(workers: Sequence[Any]) -> None:
    """Threads or processes."""
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
