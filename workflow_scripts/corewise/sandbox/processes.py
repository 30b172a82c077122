"""Finds and signals the processes of a tree. The keeper loads this, so it imports very little."""

import os
import signal

# These remove the semaphores and shared memory of the dead, and must outlive them.
JANITORS = (b"resource_tracker", b"torch_shm_manager")


def read_bytes(path: str) -> bytes:
    """Empty if the file is gone or closed to us, which under /proc is an everyday event."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def link(pid: int | None, name: str) -> str:
    """Where its `exe`, its `cwd` or an `fd/N` leads; empty if it has ended or is closed to us.

    `os.path.realpath` would raise for a process that has ended and is not yet reaped.
    """
    try:
        return os.readlink(f"/proc/{pid}/{name}")
    except OSError:
        return ""


def stat_fields(path: str) -> list[bytes]:
    """Of a process's or thread's folder, from the state on: the name may hold anything."""
    return read_bytes(f"{path}/stat").rpartition(b")")[2].split()


def state(pid: int) -> str:
    """The kernel's letter, such as R or S; X for a process that is gone."""
    fields = stat_fields(f"/proc/{pid}")
    return fields[0].decode() if fields else "X"


def is_alive(pid: int) -> bool:
    return state(pid) not in "ZX"


def is_stopped(pid: int) -> bool:
    """By a signal or by a debugger."""
    return state(pid) in "Tt"


def parent(pid: int) -> int:
    fields = stat_fields(f"/proc/{pid}")
    return int(fields[1]) if fields else 0


def name(pid: int) -> str:
    return read_bytes(f"/proc/{pid}/comm").decode(errors="replace").strip()


def is_janitor(pid: int) -> bool:
    command = read_bytes(f"/proc/{pid}/cmdline")
    return any(janitor in command for janitor in JANITORS)


def signals(pid: int, field: bytes) -> set[int]:
    """Those that a process catches (SigCgt) or ignores (SigIgn)."""
    return signals_in(read_bytes(f"/proc/{pid}/status"), field)


def signals_in(status: bytes, field: bytes) -> set[int]:
    words = status.partition(b"\n" + field + b":")[2].split()
    mask = int(words[0], 16) if words else 0
    return {number for number in range(1, signal.NSIG) if mask >> (number - 1) & 1}


def threads_of(pid: int) -> list[int]:
    return _numbers_in(f"/proc/{pid}/task")


def descriptors(pid: int) -> list[int]:
    return _numbers_in(f"/proc/{pid}/fd")


def _numbers_in(folder: str) -> list[int]:
    try:
        return [int(entry) for entry in os.listdir(folder)]
    except OSError:
        return []


def children(pid: int) -> list[int]:
    if os.path.exists("/proc/thread-self/children"):
        lists = (read_bytes(f"/proc/{pid}/task/{thread}/children") for thread in threads_of(pid))
        return [int(child) for listed in lists for child in listed.split()]
    # A kernel built without that file: ask every process for its parent.
    everyone = [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]
    return [other for other in everyone if parent(other) == pid]


def descendants(pid: int) -> list[int]:
    """Parents before their children."""
    found = children(pid)
    for child in found:
        found += children(child)
    return found


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        try:  # noqa: SIM105 - contextlib is not worth its import here
            os.kill(pid, number)
        except (ProcessLookupError, PermissionError):
            pass


def suspend_below(pid: int, stopped: list[int]) -> list[int]:
    """Stop the descendants that are not in `stopped`, and return them.

    Each is stopped by itself: a signal to the group misses children that left it.
    """
    newly: list[int] = []
    while running := [one for one in descendants(pid) if one not in stopped and one not in newly]:
        send(running, signal.SIGSTOP)
        newly += running
    return newly


def resume(stopped: list[int]) -> None:
    send(stopped[::-1], signal.SIGCONT)
