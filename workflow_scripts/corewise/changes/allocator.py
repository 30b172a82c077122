"""Another malloc, or glibc's told to keep what it has."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from corewise.changes.base import Bet, Odds, Setting, Situation, Start
from corewise.records.edits import AtTop, Edit
from corewise.records.errors import SkipError
from corewise.records.rounds import ReadBack
from corewise.records.sites import Sites

# Both are needed, or large tensors are still mapped afresh at every step. A high
# MALLOC_MMAP_THRESHOLD_ would not do: before 2.35, glibc ignores one above 32 MiB.
RETAIN = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_MAX_": "0"}
RETAIN_BY_CALLS = (
    'if platform.libc_ver()[0] == "glibc":  # keep freed memory for the next step',
    "    ctypes.CDLL(None).mallopt(-1, 2**30)  # M_TRIM_THRESHOLD",
    "    ctypes.CDLL(None).mallopt(-4, 0)  # M_MMAP_MAX",
)
PACKAGES = {
    "jemalloc": "`apt install libjemalloc2` or `conda install -c conda-forge jemalloc`",
    "tcmalloc": "`apt install libtcmalloc-minimal4` or `conda install -c conda-forge gperftools`",
}


class Allocator(Setting):
    about = "The memory allocator; `retain` is glibc without trimming. None reaches torch on Arm."
    values = ("default", "retain", *PACKAGES)
    default = "default"
    rank = 20
    tunes_kernels = True
    from_outside = True
    needs_code = False
    own_variables = (*RETAIN, "LD_PRELOAD")
    relieves = ("allocator",)

    def require(self, value: str, start: Start) -> None:
        if value in PACKAGES and value not in start.machine.allocators:
            raise SkipError(f"{value} is not installed; get it with {PACKAGES[value]}")

    def variables(self, value: str, start: Start) -> dict[str, str | None]:
        preloaded = start.variables.get("LD_PRELOAD", "").replace(":", " ").split()
        others = [path for path in preloaded if "malloc" not in os.path.basename(path)]
        if value == "retain":
            return {**RETAIN, "LD_PRELOAD": ":".join(others) or None}
        return {"LD_PRELOAD": ":".join([start.machine.allocators[value], *others])}

    def late_variables(self, value: str) -> Mapping[str, str]:
        return RETAIN if value == "retain" else {}

    def check_run(self, value: str, seen: ReadBack, libraries: Sequence[str]) -> None:
        if seen.torch_has_mimalloc:
            raise SkipError(
                f"this torch allocates with a mimalloc of its own, which allocator={value} cannot "
                "reach; try the setting `env: {MIMALLOC_PURGE_DELAY: -1}` instead"
            )
        if value == "retain" and not seen.glibc:
            raise SkipError("retain is a glibc option, and this interpreter does not use glibc")
        if value != "retain" and libraries and value not in libraries:
            raise SkipError(
                f"it did not load {value}: it resets LD_PRELOAD, or needs another build"
            )

    def trials(self, situation: Situation) -> Sequence[str]:
        return ["retain", *_installed(situation)] if _may_matter(situation) else []

    def bet(self, situation: Situation) -> Bet | None:
        """Whether a launch takes page faults is luck, so the survey may have seen none."""
        odds = Odds.SURE if situation.has_faults else Odds.LIKELY
        return Bet("retain", odds) if _may_matter(situation) else None

    def phrase(self, value: str) -> str:
        return value if value in PACKAGES else "memory kept for reuse"

    def remark(self, sites: Sites) -> str:
        """Over many epochs glibc's heap may settle by itself, which a rehearsal does not see."""
        return "a long run may gain less from this"

    def edits(self, value: str, start: Start, sites: Sites) -> Sequence[Edit]:
        if value != "retain" or "malloc" in start.variables.get("LD_PRELOAD", ""):
            return []
        return [AtTop(RETAIN_BY_CALLS, imports=("ctypes", "platform"))]


def _may_matter(situation: Situation) -> bool:
    """Plain Python has an allocator of its own for most of what it makes."""
    return situation.may_have_pools or "allocator" in situation.causes


def _installed(situation: Situation) -> list[str]:
    return [name for name in ("tcmalloc", "jemalloc") if name in situation.machine.allocators]


SETTING = Allocator()
