"""The memory of a process tree, as summed PSS: summed RSS would count shared pages twice."""

import contextlib
import re
from typing import NamedTuple

from corewise.sandbox.processes import is_alive, parent
from corewise.system.cgroups import read_text


def _mb(text: str, name: str) -> float:
    return sum(map(int, re.findall(rf"(?m)^{name}:\s*(\d+)", text))) / 1024


def forget_peaks(pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/clear_refs", "w") as file:
            file.write("5")


def peak_mb(pids: list[int], twin: int | None = None) -> float | None:
    """PSS now, plus how far above its present size each process has been; None if hidden.

    The kernel keeps that high-water mark, so the peak inside a step needs no sampling. Libraries
    count once and whole, however many other programs have them loaded. So does the memory that
    came from a fork server: `twin` is another fork of it, which has made nothing of its own.
    """
    uses = [_use(pid) for pid in pids]
    known = [use for use in uses if use is not None]
    if len(known) < len(uses) or not known:
        return None
    total = sum(use.share_mb + use.past_peak_mb for use in known)
    files_mb = max(use.files_mb for use in known)
    if twin and (inherited := _use(twin)) and (fork_server := _use(parent(twin))):
        total += max(0.0, inherited.whole_mb - len(known) * inherited.share_mb)
        # A fork maps none of a library's pages until it uses them, and most serve only the import.
        files_mb += fork_server.files_mb - min(inherited.files_mb, fork_server.files_mb)
    return total + files_mb or None


class _Use(NamedTuple):
    share_mb: float
    """PSS, without the files if the kernel tells them apart (from Linux 5.3)."""
    whole_mb: float
    files_mb: float
    past_peak_mb: float


def _use(pid: int) -> _Use | None:
    status = read_text(f"/proc/{pid}/status")
    # The roll-up is quicker, but came only with Linux 4.14, and gVisor has none.
    shares = read_text(f"/proc/{pid}/smaps_rollup") or read_text(f"/proc/{pid}/smaps")
    if not shares and "VmRSS" in status and is_alive(pid):
        return None
    return _Use(
        share_mb=_mb(shares, "Pss") - _mb(shares, "Pss_File"),
        whole_mb=_mb(status, "RssAnon"),
        files_mb=_mb(status, "RssFile") if "Pss_File" in shares else 0.0,
        past_peak_mb=max(0.0, _mb(status, "VmHWM") - _mb(status, "VmRSS")),
    )
