"""Keeps working jobs apart on a host, and ties a job's life to Snakemake's."""

import contextlib
import ctypes
import fcntl
import os
import signal
import sys
from collections.abc import Iterator

# Not under TMPDIR: users, checkouts and batch jobs each have their own, and must meet here.
HOST_LOCK = "/tmp/corewise.lock"
PR_SET_PDEATHSIG = 1


def open_lock(path: str) -> int:
    """For `flock`, which the kernel releases however its holder dies.

    The filelock package opens for writing and polls. We need a file that another user made, and
    a waiter that uses no CPU while someone else is measuring.
    """
    try:
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except FileNotFoundError:
        umask = os.umask(0)
        try:
            return os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        finally:
            os.umask(umask)


def try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def machine_to_ourselves(say_so: bool = False) -> Iterator[None]:
    fd = open_lock(os.environ.get("COREWISE_LOCK", HOST_LOCK))
    try:
        if not try_lock(fd):
            if say_so:
                print("Waiting for another corewise job on this machine.", file=sys.stderr)
            fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


def die_with(parent: int) -> None:
    """Snakemake cannot pass on a SIGKILL. Our keepers clean up when we go, however we go."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.getppid() != parent:
        sys.exit(1)
