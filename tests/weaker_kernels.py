"""Runs a command on a weaker kernel: `python weaker_kernels.py unshare,landlock COMMAND...`.

A seccomp filter refuses the named system calls, as Docker's default profile refuses `unshare`.
"""

import ctypes
import errno
import os
import struct
import sys

NUMBERS = {
    "x86_64": {"unshare": 272, "seccomp": 317, "landlock": 444},
    "aarch64": {"unshare": 97, "seccomp": 277, "landlock": 444},
}
LOAD_NUMBER, SKIP_UNLESS_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x50000 | errno.EPERM, 0x7FFF0000
SET_SECCOMP, SET_NO_NEW_PRIVS, AS_FILTER = 22, 38, 2


def without(*calls):
    """A prefix for a command."""
    return [sys.executable, __file__, ",".join(calls)]


def refuse(calls):
    program = struct.pack("HBBI", LOAD_NUMBER, 0, 0, 0)
    for call in calls:
        program += struct.pack("HBBI", SKIP_UNLESS_EQUAL, 0, 1, NUMBERS[os.uname().machine][call])
        program += struct.pack("HBBI", RETURN, 0, 0, FAIL)
    program += struct.pack("HBBI", RETURN, 0, 0, ALLOW)
    kept = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(kept))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == prctl(SET_SECCOMP, AS_FILTER, header, 0, 0) == 0


if __name__ == "__main__":
    refuse(sys.argv[1].split(","))
    os.execvp(sys.argv[2], sys.argv[2:])
