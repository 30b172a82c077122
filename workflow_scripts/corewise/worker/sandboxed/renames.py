"""Renames by copying where a private view cannot, as `mv` does.

Without root, overlayfs cannot rename a folder that was there before. And two real folders of one
file system may lie in different overlays.
"""

from __future__ import annotations

import errno
import functools
import os
import sys
from collections.abc import Callable
from typing import Any


def across_layers() -> None:
    # Up to Python 3.10 pathlib keeps these in a class, where a plain function would be a method.
    accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
    for name in ("rename", "replace"):
        renames = functools.partial(_rename, getattr(os, name))
        for owner in filter(None, (os, accessor)):
            setattr(owner, name, renames)


def _rename(plain: Callable[..., None], src: Any, dst: Any, **folders: Any) -> None:
    try:
        plain(src, dst, **folders)
    except OSError as error:
        if error.errno != errno.EXDEV or folders:
            raise
        _move(plain, os.fsdecode(src), os.fsdecode(dst))


def _move(rename: Callable[..., None], source: str, target: str) -> None:
    import shutil

    is_folder = os.path.isdir(source) and not os.path.islink(source)
    remove: Callable[[str], None] = shutil.rmtree if is_folder else os.unlink
    beside = f"{target.rstrip('/')}.{os.urandom(4).hex()}"
    if is_folder:
        shutil.copytree(source, beside, symlinks=True)
    else:
        shutil.copy2(source, beside, follow_symlinks=False)
    try:
        rename(beside, target)
    except OSError:
        remove(beside)
        raise
    remove(source)
