"""A copy of the file system that is made only as far as it is needed.

The copy of /a/b is ROOT/a/b. What has not been copied is a stand-in: a link to the real file or
folder. A read goes through the stand-in, and Landlock refuses a write through it.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator

# A stand-in's target starts with this, which tells it from the user's own links.
MARK = "/./"
AT_FDCWD, RENAME_EXCHANGE = -100, 2
# The kernel's own limit for one path.
MOST_LINKS = 40
# A link to one of these, such as `train.log -> /dev/stdout`, leads to no file.
STREAMS = ("/dev/std", "/dev/null", "/dev/fd/", "/proc/")


def stands_for(path: str) -> str | None:
    """The real path, if `path` is a stand-in."""
    try:
        target = os.readlink(path)
    except OSError:
        return None
    return target[len(MARK) - 1 :] if target.startswith(MARK) else None


class Mirror:
    def __init__(self, root: str) -> None:
        self.root = root

    def create(self) -> None:
        os.mkdir(self.root)
        self._link_entries("/", self.root)

    def reach(self, path: str, follows: bool = True) -> str:
        """Copies each folder on the way to `path`, and returns where it ends.

        `follows` says whether a link of the user's at the very end is followed.
        """
        here, names, links = "/", path.split("/"), 0
        while names and links < MOST_LINKS:
            step = os.path.normpath(os.path.join(here, names.pop(0)))
            if stands_for(step):
                if names:
                    self.open_folder(step)
            elif (names or follows) and os.path.islink(step):
                target, links = os.readlink(step), links + 1
                names[:0] = target.split("/")
                step = "/" if target.startswith("/") else here
            here = step
        return here

    def open_folder(self, path: str) -> None:
        """If it is a folder's stand-in, it becomes a folder of stand-ins."""
        if os.path.isdir(path):
            with self._replacing(path) as (real, fresh):
                if real:
                    os.mkdir(fresh)
                    self._link_entries(real, fresh)

    def copy_file(self, path: str, keeps_contents: bool = True) -> None:
        """If it is a file's stand-in, it becomes a file."""
        import shutil

        if os.path.isfile(path):
            with self._replacing(path) as (real, fresh):
                if real:
                    shutil.copyfile(real if keeps_contents else os.devnull, fresh)
                    with contextlib.suppress(OSError):  # attributes that only root may set
                        shutil.copystat(real, fresh)

    def _link_entries(self, real: str, folder: str) -> None:
        for entry in os.scandir(real):
            with contextlib.suppress(FileNotFoundError):
                if entry.is_symlink():
                    target = os.readlink(entry.path)
                    if target.startswith("/") and not target.startswith(STREAMS):
                        target = self.root + target
                else:
                    target = MARK + entry.path.lstrip("/")
                os.symlink(target, f"{folder}/{entry.name}")

    @contextlib.contextmanager
    def _replacing(self, path: str) -> Iterator[tuple[str | None, str]]:
        """Yields what `path` stands for, and where to make its replacement.

        Other processes of the run may be reading through it, so the two are swapped in one step.
        """
        from corewise.sandbox import kernel

        fresh = f"{self.root}-{os.urandom(6).hex()}"
        if not stands_for(path):
            yield None, fresh
            return
        lock = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            real = stands_for(path)  # another process may have been first
            yield real, fresh
            if real:
                old, new = os.fsencode(path), os.fsencode(fresh)
                kernel.call("renameat2", AT_FDCWD, new, AT_FDCWD, old, RENAME_EXCHANGE)
        finally:
            os.close(lock)
