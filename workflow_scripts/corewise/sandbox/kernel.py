"""System calls that Python does not wrap, and that an old glibc does not either."""

from __future__ import annotations

import ctypes
import errno
import os

LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_NO_NEW_PRIVS = 38
# Calls that were added since Linux 5.1 have one number on every architecture.
LANDLOCK = {"landlock_create_ruleset": 444, "landlock_add_rule": 445, "landlock_restrict_self": 446}
NUMBERS = {
    "x86_64": {"connect": 42, "sendto": 44, "renameat2": 316, "seccomp": 317},
    "aarch64": {"connect": 203, "sendto": 206, "renameat2": 276, "seccomp": 277},
    "ppc64le": {"connect": 328, "sendto": 335, "renameat2": 357, "seccomp": 358},
}
# How a seccomp filter names each architecture: AUDIT_ARCH_* in linux/audit.h.
ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7, "ppc64le": 0xC0000015}
MACHINE = os.uname().machine


def number(name: str) -> int:
    known = LANDLOCK | NUMBERS.get(MACHINE, {})
    if name not in known:
        raise OSError(errno.ENOSYS, f"corewise does not know the system calls of {MACHINE}")
    return known[name]


def call(name: str, *arguments: int | bytes | None) -> int:
    """Raises OSError if the call fails."""
    passed = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = LIBC.syscall(ctypes.c_long(number(name)), *passed)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def forgo_privileges() -> None:
    """Landlock and seccomp require it. From here on, `sudo` and the like gain no rights."""
    LIBC.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
