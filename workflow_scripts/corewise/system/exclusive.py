"""Keeps working jobs apart on a host, and ties a job's life to Snakemake's."""

import contextlib
import ctypes
import fcntl
import os
import signal
import sys
from collections.abc import Iterator

from corewise.system.notices import notify

# Not under TMPDIR: users, checkouts and batch jobs each have their own, and must meet here.
HOST_LOCK = "/tmp/corewise.lock"
PR_SET_PDEATHSIG = 1


def open_lock(path: str) -> int:
    """For `flock`, which the kernel releases however its holder dies.

    The filelock package polls, and cannot use a file that another user made. We need both that,
    and a waiter that uses no CPU while someone else is measuring.
    """
    try:
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)  # NFS locks only what is open to write
    except PermissionError:
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except FileNotFoundError:
        umask = os.umask(0)
        try:
            return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        finally:
            os.umask(umask)


@contextlib.contextmanager
def machine_to_ourselves() -> Iterator[None]:
    path = os.environ.get("COREWISE_LOCK", HOST_LOCK)
    fd = open_lock(path)
    try:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            notify(f"Waiting for another corewise job on this machine, which holds {path}.")
            fcntl.flock(fd, fcntl.LOCK_EX)
        except OSError as error:
            notify(
                f"{path} cannot be locked ({error.strerror}), so other corewise jobs may run "
                "beside this one; point COREWISE_LOCK at a file on a local disk."
            )
        yield
    finally:
        os.close(fd)


def die_with(parent: int) -> None:
    """Snakemake cannot pass on a SIGKILL. Our keepers clean up when we go, however we go."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.getppid() != parent:
        sys.exit(1)
