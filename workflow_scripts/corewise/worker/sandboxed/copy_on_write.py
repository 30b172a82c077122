"""In a copy of the project, replaces a stand-in just before Python writes through it."""

from __future__ import annotations

import errno
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from corewise.sandbox.mirror import Mirror, stands_for
from corewise.sandbox.mounts import is_within, nearest
from corewise.worker.imports import after_import

WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
SHARED_MEMORY = "/dev/shm"


class CopyOnWrite:
    def __init__(self, root: str, started_at: float, real: list[str]) -> None:
        self.mirror, self.started_at = Mirror(root), started_at
        self.own = [*real, SHARED_MEMORY]
        self.busy: set[int] = set()
        """The threads that are copying, whose own events are to be ignored."""
        self.handlers: dict[str, Callable[..., object]] = {
            "open": self._open,
            "sqlite3.connect": self._open_database,
            "os.scandir": self._list,
            "os.chdir": self._enter,
            "shutil.rmtree": self._enter,
            "os.rmdir": self._enter,
            "os.mkdir": lambda path, _, folder: self._reach(path, folder, follows=False),
            "os.remove": lambda path, folder: self._reach(path, folder, follows=False),
            "os.symlink": lambda _, path, folder: self._reach(path, folder, follows=False),
            "os.link": self._link,
            "os.rename": self._rename,
            "os.chmod": lambda path, _, folder: self._change(path, folder),
            "os.chown": lambda path, _, __, folder: self._change(path, folder),
            "os.utime": lambda path, _, __, folder: self._change(path, folder),
            "os.truncate": lambda path, _: self._change(path),
            "os.setxattr": lambda path, *_: self._change(path),
            "os.removexattr": lambda path, _: self._change(path),
        }

    def install(self) -> None:
        handlers, handle = self.handlers, self._handle

        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handle(event, arguments)

        sys.addaudithook(on_event)
        after_import("torch.serialization", self._watch_saves)

    def _handle(self, event: str, arguments: tuple[Any, ...]) -> None:
        thread = threading.get_ident()
        if thread not in self.busy:
            self.busy.add(thread)
            try:
                self.handlers[event](*arguments)
            finally:
                self.busy.discard(thread)

    def _watch_saves(self, serialization: Any) -> None:
        """`torch.save` opens its file in C++, which raises no event."""
        plain = serialization._open_zipfile_writer

        def open_writer(file: Any) -> Any:
            if isinstance(file, (str, os.PathLike)):
                self._handle("open", (file, "w", os.O_WRONLY | os.O_TRUNC))
            return plain(file)

        serialization._open_zipfile_writer = open_writer

    def _reach(self, path: Any, folder: int | None = None, follows: bool = True) -> str:
        found = self.mirror.reach(_absolute(path, folder), follows)
        # Landlock must leave shared memory open, so what was there before is guarded here.
        is_shared = nearest(found, [self.mirror.root, *self.own]) == SHARED_MEMORY
        if is_shared and os.path.isfile(found) and os.stat(found).st_ctime < self.started_at:
            raise _refusal(path)
        return found

    def _open(self, path: Any, _: Any, flags: int) -> None:
        if flags & WRITES and not isinstance(path, int):
            self.mirror.copy_file(self._reach(path), keeps_contents=not flags & os.O_TRUNC)

    def _open_database(self, path: Any) -> None:
        name = os.fsdecode(path)
        if name not in ("", ":memory:") and "mode=ro" not in name:
            for ending in ("", "-wal"):
                self._open(name.removeprefix("file:").partition("?")[0] + ending, "", os.O_RDWR)

    def _list(self, path: Any) -> None:
        """`os.walk` and `rmtree` do not enter links, so the folders in this one become real."""
        folder = os.path.realpath(_absolute("." if path is None else path))
        if is_within(folder, self.mirror.root) and os.path.isdir(folder):
            for name in os.listdir(folder):
                if stands_for(inner := f"{folder}/{name}") and os.access(inner, os.R_OK):
                    self.mirror.open_folder(inner)

    def _enter(self, path: Any, folder: int | None = None) -> None:
        self.mirror.open_folder(self._reach(path, folder))

    def _link(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        self.mirror.copy_file(self._reach(source, source_folder))
        self._reach(target, target_folder, follows=False)

    def _rename(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        self._reach(source, source_folder, follows=False)
        replaced = self._reach(target, target_folder, follows=False)
        if stands_for(replaced):
            self.mirror.open_folder(replaced)

    def _change(self, path: Any, folder: int | None = None) -> None:
        """Landlock lets a file's mode, owner and times be changed anywhere."""
        found = self._reach(path, folder)
        self.mirror.copy_file(found)
        self.mirror.open_folder(found)
        if os.path.exists(found) and not nearest(found, [self.mirror.root, *self.own]):
            raise _refusal(path)


def _absolute(path: Any, folder: int | None = None) -> str:
    if isinstance(path, int):
        return os.path.realpath(f"/proc/self/fd/{path}")
    name = os.fsdecode(path)
    if name.startswith("/"):
        return name
    has_folder = folder is not None and folder >= 0
    return f"{os.path.realpath(f'/proc/self/fd/{folder}') if has_folder else os.getcwd()}/{name}"


def _refusal(path: Any) -> PermissionError:
    return PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
