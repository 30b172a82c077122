"""Has the kernel refuse this process, and all that it starts, any write outside some folders."""

from __future__ import annotations

import os
import struct

from corewise.sandbox import kernel

# The rights of linux/landlock.h.
WRITE_FILE = 1 << 1
REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
REFER, TRUNCATE = 1 << 13, 1 << 14
ASK_VERSION = PATH_BENEATH = 1
# Their files are terminals, devices and a process's own settings. None can be made or removed.
KERNEL_FILES = ("/dev", "/proc")


def version() -> int:
    """Raises OSError where there is no Landlock."""
    try:
        return kernel.call("landlock_create_ruleset", None, 0, ASK_VERSION)
    except OSError as error:
        raise OSError(error.errno, f"the kernel has no Landlock ({error.strerror})") from None


def allow_writes_only_in(folders: list[str]) -> None:
    on_files = WRITE_FILE | (TRUNCATE if version() >= 3 else 0)
    rights = on_files | REMOVE_AND_MAKE | (REFER if version() >= 2 else 0)
    rules = kernel.call("landlock_create_ruleset", struct.pack("Q", rights), 8, 0)
    granted = dict.fromkeys(KERNEL_FILES, on_files) | dict.fromkeys(folders, rights)
    for folder in filter(os.path.isdir, granted):
        handle = os.open(folder, os.O_PATH)
        rule = struct.pack("=Qi", granted[folder], handle)
        kernel.call("landlock_add_rule", rules, PATH_BENEATH, rule, 0)
        os.close(handle)
    kernel.forgo_privileges()
    kernel.call("landlock_restrict_self", rules, 0)
    os.close(rules)
