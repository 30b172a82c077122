"""The two loops of the classic GIL experiment."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any


def cpu_loop(iterations: int = 100_000) -> Callable[[], int]:
    """Count in pure Python, holding the GIL throughout."""
    limit = int(float(iterations))

    def step() -> int:
        count = 0
        # Not `while count < limit`: without the GIL, threads would fight over limit's refcount.
        for _ in range(limit):
            count += 1
        return count

    return step


def sleep_loop(iterations: int = 1, delay: float = 0.01) -> dict[str, Any]:
    """Count, and sleep after each count, which lets go of the GIL as waiting for I/O does."""
    limit, delay_s = int(float(iterations)), float(delay)

    def step() -> int:
        count = 0
        while count < limit:
            count += 1
            time.sleep(delay_s)
        return count

    async def async_step() -> int:
        import asyncio

        count = 0
        while count < limit:
            count += 1
            await asyncio.sleep(delay_s)
        return count

    return {"step": step, "async_step": async_step}
