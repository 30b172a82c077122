"""Reads and sets the native thread pools and the affinity of this process."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from typing import Any

# A library's name -> its getter and setter. Wheels rename OpenBLAS's symbols in several ways.
POOLS = {
    "openblas": [
        (f"{prefix}openblas_get_num_threads{suffix}", f"{prefix}openblas_set_num_threads{suffix}")
        for prefix in ("", "scipy_")
        for suffix in ("", "64_")
    ],
    "mkl_rt": [("MKL_Get_Max_Threads", "MKL_Set_Num_Threads")],
    "gomp": [("omp_get_max_threads", "omp_set_num_threads")],
    "iomp": [("omp_get_max_threads", "omp_set_num_threads")],
    "libomp": [("omp_get_max_threads", "omp_set_num_threads")],
}


def loaded_libraries() -> list[str]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return sorted({line.split(None, 5)[-1].strip() for line in maps if ".so" in line})


def _pools() -> Iterator[tuple[str, Any, Any]]:
    if "torch" in sys.modules:
        yield "torch", sys.modules["torch"].get_num_threads, sys.modules["torch"].set_num_threads
    for path in loaded_libraries():
        for name, symbols in POOLS.items():
            if name not in os.path.basename(path):
                continue
            for getter, setter in symbols:
                with contextlib.suppress(OSError, AttributeError):
                    library = ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
                    yield name, getattr(library, getter), getattr(library, setter)


def thread_counts() -> dict[str, int]:
    """The size of each loaded pool, as the calling thread sees it."""
    return {name: int(get()) for name, get, _ in _pools()}


def set_threads(count: int) -> list[str]:
    """Resize the pools that are not at `count` already, and name them.

    Variables come first because they are what we recommend, and `torch.set_num_threads` has side
    effects on MKL. But the workload may set its own count, and variables stop at the core count.
    """
    changed = []
    for name, get, put in _pools():
        if get() != count:
            put(count)
            changed.append(name)
    return changed


def set_affinity(mask: list[int]) -> None:
    """Move every thread: a mask belongs to a thread, and pools may have started already."""
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), mask)


def gil_enabled() -> bool:
    return bool(getattr(sys, "_is_gil_enabled", lambda: True)())
