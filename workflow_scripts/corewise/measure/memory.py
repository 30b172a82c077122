"""The memory of a process tree, as summed PSS: summed RSS would count shared pages twice."""

import contextlib
import re

from corewise.measure.cgroups import read_text


def _mb(text: str, name: str) -> float:
    found = re.search(rf"(?m)^{name}:\s*(\d+)", text)
    return int(found[1]) / 1024 if found else 0.0


def forget_peaks(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/clear_refs", "w") as file:
            file.write("5")


def peak_mb(pids: list[int]) -> float:
    """PSS now, plus how far above its present size each process has been.

    The kernel keeps that high-water mark, so the peak inside a step needs no sampling.
    """
    total = 0.0
    for pid in pids:
        status = read_text(f"/proc/{pid}/status")
        total += _mb(read_text(f"/proc/{pid}/smaps_rollup"), "Pss")
        total += max(0.0, _mb(status, "VmHWM") - _mb(status, "VmRSS"))
    return total
