"""Finds what a user may write although it, or a folder above it, has another owner or group.

In a user namespace overlayfs will not copy such files and folders when they are written. So they
are put into the upper layer beforehand.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import stat
from collections.abc import Callable, Iterator

from corewise.sandbox.mounts import is_system

# Every run pays for these, so they keep the setup to about a tenth of a second.
MOST_LOOKED_AT = 5000
MOST_COPIED_BYTES = 64 * 2**20


def writable(projects: list[str], usual: list[str]) -> list[str]:
    """The shallowest first. Outside the projects it looks only inside others' folders."""
    found = [*projects, *usual]
    entries = [_shallowest_first(projects, _is_shown), _shallowest_first(["/"], _is_others)]
    room = MOST_COPIED_BYTES
    for entry in itertools.chain(*(itertools.islice(one, MOST_LOOKED_AT) for one in entries)):
        with contextlib.suppress(OSError):
            about = entry.stat(follow_symlinks=False)
            needs_copy = not (_is_ours(about) and _is_ours(os.stat(os.path.dirname(entry.path))))
            if not (needs_copy and os.access(entry.path, os.W_OK)):
                continue
            if stat.S_ISDIR(about.st_mode):
                found.append(entry.path)
            elif stat.S_ISREG(about.st_mode) and not _is_ours(about) and about.st_size <= room:
                room -= about.st_size
                found.append(entry.path)
    return found


def _is_ours(about: os.stat_result) -> bool:
    return (about.st_uid, about.st_gid) == (os.geteuid(), os.getegid())


def _is_shown(folder: os.DirEntry[str]) -> bool:
    """.git and .venv would use up the allowance, and scripts do not write there."""
    return not folder.name.startswith(".")


def _is_others(folder: os.DirEntry[str]) -> bool:
    return _is_shown(folder) and not is_system(folder.path) and not _is_ours(folder.stat())


def _shallowest_first(
    tops: list[str], enters: Callable[[os.DirEntry[str]], bool]
) -> Iterator[os.DirEntry[str]]:
    folders = list(tops)
    for folder in folders:
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder):
                yield entry
                if entry.is_dir(follow_symlinks=False) and enters(entry):
                    folders.append(entry.path)
