"""Lets a turn start on a core of the supervisor's choice.

The kernel wakes a thread where it last ran, so two sides that take turns would each keep a core of
their own. Virtual cores differ in speed for seconds on end, and no turns would cancel that.
"""

from __future__ import annotations

import contextlib
import ctypes
import os

CPUS = "/sys/devices/system/cpu"
_sched_getcpu = ctypes.CDLL(None).sched_getcpu


def current() -> int | None:
    core: int = _sched_getcpu()
    return core if core >= 0 else None


def move_to(core: int | None) -> None:
    """The calling thread is free to leave it again. It only ever moves to a core like its own."""
    here = current()
    if core is None or here is None or core == here:
        return
    allowed = os.sched_getaffinity(0)
    with contextlib.suppress(OSError):  # a sandbox may hide /sys, or refuse the move
        if core in allowed and _kind(core) == _kind(here):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, allowed)


def after(core: int) -> int:
    """The next allowed core of its kind, round and round; itself if there is no other."""
    others = sorted(os.sched_getaffinity(0), key=lambda other: (other <= core, other))
    with contextlib.suppress(OSError):
        kind = _kind(core)
        return next((other for other in others if _kind(other) == kind), core)
    return core


def _kind(core: int) -> list[str]:
    """Its NUMA node, since memory stays behind; and what tells a fast core from a frugal one."""
    folder = f"{CPUS}/cpu{core}"
    kind = [name for name in os.listdir(folder) if name.startswith("node")]
    for name in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
        with contextlib.suppress(FileNotFoundError), open(f"{folder}/{name}") as file:
            kind.append(file.read())
    return kind
