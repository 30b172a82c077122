"""What is mounted where."""

from __future__ import annotations

import os
import re

from corewise.sandbox.processes import read_bytes

# The operating system's own folders. No workload has a reason to write there.
SYSTEM_FOLDERS = [
    *("/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/proc"),
    *("/run", "/sbin", "/snap", "/sys", "/usr"),
]


def read_mounts() -> dict[str, str]:
    """The kind of file system at each mount point."""
    mounts = {}
    for line in read_bytes("/proc/self/mountinfo").splitlines():
        before, _, after = line.partition(b" - ")
        point = re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), before.split()[4])
        mounts[os.fsdecode(point)] = after.split()[0].decode()
    return mounts


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def nearest(path: str, folders: list[str]) -> str | None:
    """The innermost of `folders` that holds `path`."""
    return max((folder for folder in folders if is_within(path, folder)), key=len, default=None)


def is_system(path: str) -> bool:
    return nearest(path, SYSTEM_FOLDERS) is not None
