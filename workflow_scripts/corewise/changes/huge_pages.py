"""Huge pages for torch's tensors of 2 MiB and more: one page fault in place of 512."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corewise.changes.base import Bet, Loaded, Odds, Setting, Situation, Start, as_variable
from corewise.records.cells import Layout
from corewise.records.edits import Edit
from corewise.records.errors import SkipError
from corewise.records.rounds import ReadBack
from corewise.records.sites import Sites

VARIABLE = "THP_MEM_ALLOC_ENABLE"
KERNEL_SWITCH = Path("/sys/kernel/mm/transparent_hugepage/enabled")
MAPPING = re.compile(r"(?ms)^([0-9a-f]+)-([0-9a-f]+) .*?^VmFlags:(.*?)$")
# Above glibc's highest threshold for mapping, so it takes no gap from the workload's heap. It is
# never touched, and so uses no memory.
SAMPLE_BYTES = 64 * 2**20


class HugePages(Setting):
    about = "Have torch ask for huge pages for its large tensors."
    values = "flag"
    default = False
    rank = 45
    tunes_kernels = True
    from_outside = True
    needs_code = False
    own_variables = (VARIABLE,)
    relieves = ("allocator",)

    def __init__(self) -> None:
        # Kept, or an allocator that retains memory would hand its huge pages to small tensors.
        self.sample: Any = None

    def require(self, value: bool, start: Start) -> None:
        try:
            is_off = "[never]" in KERNEL_SWITCH.read_text()
        except OSError:
            raise SkipError("this system shows no transparent huge pages") from None
        if is_off:
            raise SkipError(
                f"transparent huge pages are off; as root, `echo madvise > {KERNEL_SWITCH}`"
            )

    def variables(self, value: bool, start: Start) -> dict[str, str | None]:
        return {VARIABLE: "1"}

    def check_run(self, value: bool, seen: ReadBack, libraries: Sequence[str]) -> None:
        if seen.torch_has_mimalloc:
            raise SkipError(f"this torch allocates with a mimalloc that does not read {VARIABLE}")
        if libraries and "torch_cpu" not in libraries:
            raise SkipError(f"{self.name} is a torch setting, and this command does not use torch")

    def holds(self, value: bool, loaded: Loaded) -> bool:
        torch = self.torch()
        if self.sample is None:
            self.sample = torch.empty(SAMPLE_BYTES, dtype=torch.uint8)
        if "hg" not in _flags_at(self.sample.data_ptr() + SAMPLE_BYTES // 2):
            raise SkipError(
                f"torch asked for no huge pages: this build does not read {VARIABLE}, or the "
                "workload unsets it"
            )
        return True

    def trials(self, situation: Situation) -> Sequence[bool]:
        return [True] if situation.may_use_torch else []

    def suits(self, value: bool, layout: Layout, situation: Situation) -> bool:
        """Memory that is kept is faulted in only once, which a short trial makes too much of."""
        return "retain" not in layout.settings.values()

    def bet(self, situation: Situation) -> Bet | None:
        """Memory that is kept for reuse takes no faults at all, so that comes first."""
        return Bet(True, Odds.LONG) if situation.has_faults and self.trials(situation) else None

    def phrase(self, value: bool) -> str:
        return "huge pages"

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return as_variable(VARIABLE, "1", "huge pages for large tensors")


def _flags_at(address: int) -> list[str]:
    """The kernel's flags for the mapping there; `hg` says that huge pages were asked for."""
    for start, end, flags in MAPPING.findall(Path("/proc/self/smaps").read_text(errors="replace")):
        if int(start, 16) <= address < int(end, 16):
            return list(flags.split())
    return []


SETTING = HugePages()
