"""Lets a turn start on the core where the other side's ended.

The kernel wakes a thread where it last ran, so two sides that take turns would each keep a core of
their own. Virtual cores differ in speed for seconds on end, and no turns would cancel that.
"""

from __future__ import annotations

import contextlib
import ctypes
import os

_sched_getcpu = ctypes.CDLL(None).sched_getcpu


def current() -> int | None:
    core: int = _sched_getcpu()
    return core if core >= 0 else None


def move_to(core: int | None) -> None:
    """The calling thread is free to leave it again. It is never taken away from its memory."""
    here = current()
    if core is None or here is None or core == here:
        return
    allowed = os.sched_getaffinity(0)
    with contextlib.suppress(OSError):  # a sandbox may hide /sys, or refuse the move
        if core in allowed and _nodes(core) == _nodes(here):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, allowed)


def _nodes(core: int) -> list[str]:
    names = os.listdir(f"/sys/devices/system/cpu/cpu{core}")
    return [name for name in names if name.startswith("node")]
