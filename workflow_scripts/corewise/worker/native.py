"""Reads and sets the native thread pools and the affinity of this process.

It stands alone: the start-up hook loads it by path, and scripts to paste quote its functions.
"""

from __future__ import annotations

import contextlib
import functools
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


def loaded_pools() -> Iterator[tuple[str, Any, str, str]]:
    """Each loaded pool's name and library, and the names of its getter and setter."""
    for path in loaded_libraries():
        for name, symbols in POOLS.items():
            if name not in os.path.basename(path):
                continue
            import ctypes  # 3 ms, which a script with no pool need not pay

            with contextlib.suppress(OSError):
                library = ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
                for getter, setter in symbols:
                    if hasattr(library, getter) and hasattr(library, setter):
                        yield name, library, getter, setter


def pool_controls() -> Iterator[tuple[str, Any, Any]]:
    if "torch" in sys.modules:
        yield "torch", sys.modules["torch"].get_num_threads, sys.modules["torch"].set_num_threads
    for name, library, getter, setter in loaded_pools():
        yield name, getattr(library, getter), getattr(library, setter)


def thread_counts() -> dict[str, int]:
    """The size of each loaded pool, as the calling thread sees it."""
    return {name: int(get()) for name, get, _ in pool_controls()}


def at_ceiling() -> list[str]:
    """The pools that say that they were built for no more threads: 64, for NumPy's OpenBLAS."""
    full = set()
    for name, library, getter, _ in loaded_pools():
        if name == "openblas":
            import ctypes

            describe = getattr(library, getter.replace("get_num_threads", "get_config"))
            describe.restype = ctypes.c_char_p
            words = describe().decode().split()
            if f"MAX_THREADS={getattr(library, getter)()}" in words or "SINGLE_THREADED" in words:
                full.add(name)
    return sorted(full)


def refusing(count: int, among: list[str]) -> list[str]:
    """The pools that stay below `count` even when asked: MKL stops at the physical cores."""
    names = []
    for name, get, put in pool_controls():
        size = get()
        if size < count and name in among:
            put(count)
            if get() == size:
                names.append(name)
    return names


def set_threads(count: int) -> list[str]:
    """Resize the pools that are not at `count` already, and name them.

    Variables come first because they are what we recommend, and `torch.set_num_threads` has side
    effects on MKL. But the workload may set its own count, and variables stop at the core count.
    """
    changed = []
    for name, get, put in pool_controls():
        if get() != count:
            put(count)
            changed.append(name)
    return changed


def set_affinity(mask: list[int]) -> None:
    """Move every thread: a mask belongs to a thread, and pools may have started already."""
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), mask)


def describe_process() -> dict[str, Any]:
    """The fields of `ReadBack` that a worker and a script's start-up hook both report."""
    torch = sys.modules.get("torch")
    return {
        "python_version": ".".join(map(str, sys.version_info[:3])),
        "torch_version": str(torch.__version__) if torch else None,
        "gil": bool(getattr(sys, "_is_gil_enabled", lambda: True)()),
        "free_threaded": "t" in sys.abiflags,
        "pools": thread_counts(),
        "at_ceiling": at_ceiling(),
        "glibc": _uses_glibc(),
        "torch_has_mimalloc": torch is not None and _has_mimalloc(),
        "uses_gpu": torch is not None and _uses_gpu(torch),
    }


def _uses_glibc() -> bool:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").startswith("glibc")
    except (ValueError, OSError):  # musl knows no such name
        return False


@functools.cache
def _has_mimalloc() -> bool:
    """It is linked into c10, as on Arm from torch 2.10, and no function of torch's says so."""
    for path in loaded_libraries():
        if os.path.basename(path) == "libc10.so":
            import mmap

            # Not `read()`: freeing so large a buffer raises the size from which glibc trims its
            # heap, which would rid the work of the very page faults that we measure.
            with contextlib.suppress(OSError), open(path, "rb") as library:
                mapped = mmap.mmap(library.fileno(), 0, prot=mmap.PROT_READ)
                return mapped.find(b"mimalloc: ") >= 0
    return False


def _uses_gpu(torch: Any) -> bool:
    """Asking whether there is one, as most scripts do, does not initialise it."""
    devices = (getattr(torch, kind, None) for kind in ("cuda", "xpu"))
    return any(getattr(device, "is_initialized", bool)() for device in devices)
