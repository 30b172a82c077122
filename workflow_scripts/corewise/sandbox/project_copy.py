"""Private writes without namespaces: the program runs in a copy of its project, under Landlock."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from typing import Any

from corewise.sandbox import landlock
from corewise.sandbox.foreign import MOST_COPIED_BYTES
from corewise.sandbox.mirror import Mirror, stands_for
from corewise.sandbox.mounts import SYSTEM_FOLDERS, is_system, is_within, nearest

# A folder with more entries is data, and is read in place.
MOST_IN_A_FOLDER = 1000
# Every run pays for these: about a quarter of a second.
MOST_ENTRIES = 4000
ABSOLUTE_PATH = re.compile(r"""(?<![^\s='"<>])/[^\s'";|&<>()]+""")
# Code is loaded from these, and stays where it is.
CODE_VARIABLES = re.compile(r"PATH|LD_.*|PYTHON.*|.*PREFIX|VIRTUAL_ENV")


def enter(orders: dict[str, Any], layers: str, projects: list[str], real: list[str]) -> str:
    """Points the command, its folder and its variables at the copy. Returns the copy's root."""
    landlock.version()
    copy = _Copy(f"{layers}/copy", projects, real)
    cwd, env = os.path.realpath(orders["cwd"]), orders["env"]
    words = " ".join(orders["argv"][2:]).split()
    scripts = [os.path.join(cwd, word) for word in words if word.endswith((".py", ".ipynb", ".sh"))]
    for folder in (cwd, *map(os.path.dirname, filter(os.path.isfile, scripts)), *projects):
        copy.fill(os.path.realpath(folder))
    copy.copy_small_files()

    env.setdefault("HOME", os.path.expanduser("~"))
    for name, value in env.items():
        if value.startswith("/") and os.pathsep not in value and not CODE_VARIABLES.fullmatch(name):
            env[name] = copy.redirected(value)
    orders["cwd"] = env["PWD"] = copy.mirror.root + cwd
    orders["argv"][2:] = map(copy.redirected_in, orders["argv"][2:])
    if orders["script"]:
        orders["script"][0][:] = map(copy.redirected_in, orders["script"][0])
    landlock.allow_writes_only_in([layers, "/dev/shm", *real])
    return copy.mirror.root


class _Copy:
    """Copies small things beforehand, because only Python's writes can be seen as they come."""

    def __init__(self, root: str, projects: list[str], real: list[str]) -> None:
        self.mirror, self.real = Mirror(root), real
        self.projects = [one for one in projects if one != "/"]  # a container's default folder
        self.mirror.create()
        self.entries_left = MOST_ENTRIES
        self.filled: set[str] = set()
        self.small: set[str] = set()
        self.files: list[tuple[int, str]] = []

    def redirected(self, path: str) -> str:
        """Programs, system files and text that only looks like a path stay as they are."""
        is_command = os.path.isfile(path) and os.access(path, os.X_OK)
        is_users = nearest(path, self.projects) or not is_system(path)
        has_top = os.path.isdir("/".join(path.split("/")[:2]))
        if is_command or not (is_users and has_top) or nearest(path, self.real):
            return path
        return self.mirror.root + path

    def redirected_in(self, text: str) -> str:
        return ABSOLUTE_PATH.sub(lambda found: self.redirected(found[0]), text)

    def fill(self, real_folder: str) -> None:
        """Copies the folder, and each small folder in it or linked from it."""
        folder = self.mirror.reach(f"{self.mirror.root}{real_folder}/")
        if folder in self.filled:
            return
        self.filled.add(folder)
        for name in sorted(os.listdir(folder)):
            with contextlib.suppress(OSError):  # what is closed to us stays a stand-in
                self._fill_entry(f"{folder}/{name}")

    def copy_small_files(self) -> None:
        room = MOST_COPIED_BYTES
        for size, path in sorted(self.files)[:MOST_ENTRIES]:
            if size <= room:
                room -= size
                with contextlib.suppress(OSError):
                    self.mirror.copy_file(path)

    def _fill_entry(self, path: str) -> None:
        real = os.path.realpath(path).removeprefix(self.mirror.root)
        if os.path.isfile(path):
            self.files.append((os.path.getsize(path), self.mirror.reach(path)))
        elif os.path.isdir(path) and not os.path.basename(path).startswith("."):
            is_counted = stands_for(path) and os.path.dirname(real) in self.small
            if is_counted or self._is_small(real):
                self.small.add(real)
                self.fill(real)

    def _is_small(self, folder: str) -> bool:
        if folder in SYSTEM_FOLDERS or any(is_within(path, folder) for path in self.real):
            return False
        most = min(MOST_IN_A_FOLDER, self.entries_left)
        names = (name for _, folders, files in os.walk(folder) for name in (*folders, *files))
        count = sum(1 for _ in itertools.islice(names, most + 1))
        self.entries_left -= count if count <= most else 0
        return count <= most
