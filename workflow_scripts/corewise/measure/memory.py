"""The memory of a process tree, as summed PSS: summed RSS would count shared pages twice."""

import contextlib
import re

from corewise.measure.cgroups import read_text
from corewise.measure.processes import is_alive


def _mb(text: str, name: str) -> float:
    return sum(map(int, re.findall(rf"(?m)^{name}:\s*(\d+)", text))) / 1024


def forget_peaks(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/clear_refs", "w") as file:
            file.write("5")


def peak_mb(pids: list[int]) -> float | None:
    """PSS now, plus how far above its present size each process has been; None if hidden.

    The kernel keeps that high-water mark, so the peak inside a step needs no sampling.
    """
    total = 0.0
    for pid in pids:
        status = read_text(f"/proc/{pid}/status")
        # The roll-up is quicker, but came only with Linux 4.14, and gVisor has none.
        shares = read_text(f"/proc/{pid}/smaps_rollup") or read_text(f"/proc/{pid}/smaps")
        if not shares and "VmRSS" in status and is_alive(pid):
            return None
        total += _mb(shares, "Pss") + max(0.0, _mb(status, "VmHWM") - _mb(status, "VmRSS"))
    return total or None
