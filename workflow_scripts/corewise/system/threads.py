"""Reads one thread's counters. One that this kernel does not keep is None."""

import os
import re
import signal
from dataclasses import dataclass

from corewise.sandbox import processes
from corewise.system.cgroups import read_text

TICK_S = 1 / os.sysconf("SC_CLK_TCK")
# A DataLoader's worker catches these to report its own crash. Python's faulthandler catches most
# of them too, but also SIGILL.
LOADER_SIGNALS = {signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV, signal.SIGTERM}


@dataclass(frozen=True)
class Reading:
    pid: int
    running_s: float = 0.0
    queued_s: float | None = 0.0
    voluntary: int = 0
    involuntary: int = 0
    is_loader: bool = False
    is_runnable: bool = False
    cpus: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    system_s: float
    faults: int


def read_usage(path: str) -> tuple[Usage, Usage] | None:
    """From a process's or thread's `stat`: its own, and that of the children that it has reaped."""
    fields = processes.stat_fields(path)
    if not fields:
        return None
    minor, child_minor, major, child_major = map(int, fields[7:11])
    user_s, system_s, child_user_s, child_system_s = (int(n) * TICK_S for n in fields[11:15])
    own = Usage(user_s + system_s, system_s, minor + major)
    children = Usage(child_user_s + child_system_s, child_system_s, child_minor + child_major)
    return own, children


def read_thread(pid: int, thread: int) -> Reading | None:
    """None for one that has just ended."""
    path = f"/proc/{pid}/task/{thread}"
    status = read_text(f"{path}/status")
    scheduled = [int(number) for number in read_text(f"{path}/schedstat").split()]
    if any(scheduled):
        running_s, queued_s = scheduled[0] / 1e9, scheduled[1] / 1e9
    elif usage := read_usage(path):
        own, _ = usage
        running_s, queued_s = own.cpu_s, None
    else:
        return None
    try:
        cpus = frozenset(os.sched_getaffinity(thread))
    except OSError:
        return None
    switches = re.findall(r"ctxt_switches:\s*(\d+)", status) or [0, 0]
    return Reading(
        pid,
        running_s,
        queued_s,
        int(switches[0]),
        int(switches[1]),
        is_loader=thread == pid and _is_loader(pid, status),
        is_runnable="\nState:\tR" in status,
        cpus=cpus,
    )


def _is_loader(pid: int, status: str) -> bool:
    """torch names its loader workers from 2.4 on. Before that, their signal handlers tell."""
    if status.startswith("Name:\tpt_data_worker"):
        return True
    caught = processes.signals_in(status.encode(), b"SigCgt")
    return caught >= LOADER_SIGNALS and signal.SIGILL not in caught and is_python(pid)


def is_python(pid: int) -> bool:
    """By its name or its first word, which, unlike its map, any user may read."""
    program = read_text(f"/proc/{pid}/cmdline").partition("\0")[0].rpartition("/")[2]
    return program.startswith("python") or processes.name(pid).startswith(("python", "pt_"))
