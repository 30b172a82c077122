"""Gives glibc's heap a random pattern of small gaps, drawn from the round's seed.

Where the first step's small allocations land decides whether later steps hand their large buffers
back to the kernel and fault them in again: a quarter of a small CNN's speed, or more. Left alone,
that follows from accidents such as the length of a side's settings, the same way in every round,
and an interval would not show it. So the gaps that history left are filled, and new ones are drawn.
Both sides of a round draw the same, and each round draws afresh.
"""

from __future__ import annotations

import ctypes
import mmap
import random
from collections.abc import Iterator, Mapping
from typing import Any

from corewise.records.variables import MALLOC_OPTIONS

# Below the size from which malloc maps memory: freeing such a block would move that threshold.
BLOCK = 64 << 10
# Each size up to 1,032 bytes has a cache of its own, which only a request of that size empties.
SIZES = (16 << 10, 4 << 10, *range(1032, 8, -16))
# For a heap that is not one stretch of memory, in which we would never see the top.
MOST_TAKEN = 100_000
MOST_PIECES = 2000
# Freed, our own lists would open gaps in places that history chose.
_KEPT: list[object] = []


class _Info(ctypes.Structure):
    _fields_ = (("others", ctypes.c_int * 9), ("top_size", ctypes.c_int))


def _glibc() -> Any:
    """None if another allocator, or another C library, is in use."""
    try:
        libc = ctypes.CDLL("libc.so.6")
        libc.malloc.restype = libc.sbrk.restype = ctypes.c_size_t
        libc.malloc.argtypes = libc.free.argtypes = libc.sbrk.argtypes = (ctypes.c_size_t,)
        libc.mallinfo.restype = _Info
    except (OSError, AttributeError):
        return None
    in_use, own = (ctypes.cast(each.malloc, ctypes.c_void_p) for each in (ctypes.CDLL(None), libc))
    return libc if in_use.value == own.value else None


def set_options(variables: Mapping[str, str]) -> None:
    """What these would have done to malloc, had they been set when the process started."""
    names = MALLOC_OPTIONS.keys() & variables.keys()
    if names and (libc := _glibc()):
        for name in names:
            libc.mallopt(MALLOC_OPTIONS[name], int(variables[name]))


def shuffle(seed: int) -> None:
    """Call it in the main thread. Gaps of `BLOCK` or more are the workload's own, and stay."""
    libc = _glibc()
    if libc is None:
        return
    draw = random.Random(seed)
    sizes = [int(2 ** draw.uniform(4, 13)) for _ in range(draw.randrange(MOST_PIECES))]
    is_gap = [draw.random() < 0.5 for _ in sizes]
    pieces = [0] * len(sizes)
    libc.malloc_trim(0)  # or the top may be too large for mallinfo to state
    top = libc.sbrk(0) - libc.mallinfo().top_size

    def take_gaps(size: int) -> Iterator[int]:
        for _ in range(MOST_TAKEN):
            address = libc.malloc(size)
            if not 0 < address < top:
                return
            yield address

    # Not a list: as it grew, it would settle in the middle of the gap that we mean to give back.
    large = memoryview(mmap.mmap(-1, 8 * MOST_TAKEN)).cast("Q")
    count = 0
    for count, address in enumerate(take_gaps(BLOCK), 1):
        large[count - 1] = address
    for size in SIZES:
        for _ in take_gaps(size):
            pass
    # Aligned allocations leave scraps that depend on the address, so start on a page's edge.
    libc.malloc(2 * mmap.PAGESIZE - libc.malloc(2048) % mmap.PAGESIZE)
    for index, size in enumerate(sizes):
        pieces[index] = libc.malloc(size)
    libc.malloc(2048)  # keeps the last gap from joining the top
    for address, gap in zip(pieces, is_gap):
        if gap:
            libc.free(address)
    for address in large[:count]:
        libc.free(address)
    libc.malloc_trim(0)  # the top's size decides which buffers are mapped
    _KEPT.append((libc, draw, sizes, is_gap, pieces))
