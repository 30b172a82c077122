"""Reads large files in place, though the script opens them for writing too.

`numpy.memmap` and SQLite do that by default, and a private view would copy the whole file.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
from typing import Any

from corewise.worker.imports import after_import

# A smaller file is copied in a fraction of a second.
LARGE_BYTES = 256 * 2**20
# Not in Python's mmap before 3.13. Without it, a private mapping counts against the memory limit.
MAP_NORESERVE = 0x4000


def open_in_place(started_at: float) -> None:
    """A file that has changed since `started_at` is the run's own."""
    is_large = functools.partial(_is_large, started_at)
    # Unlike a function, a partial does not become a method when a class keeps it.
    opener = functools.partial(_open, is_large, builtins.open)
    builtins.open = io.open = functools.update_wrapper(opener, builtins.open)
    after_import("mmap", _map_privately)
    after_import("sqlite3", functools.partial(_read_databases_only, is_large))


def _is_large(started_at: float, path: Any) -> bool:
    try:
        about = os.stat(os.fspath(path))
    except (OSError, TypeError, ValueError):
        return False
    return about.st_size >= LARGE_BYTES and about.st_ctime < started_at


class _CopiedWhenWritten(io.FileIO):
    def __init__(self, path: Any) -> None:
        super().__init__(os.open(path, os.O_RDONLY), "r+")
        self.name, self.path, self.is_copied = os.fspath(path), os.path.abspath(path), False

    def write(self, data: Any) -> int:
        self._copy()
        return super().write(data)

    def truncate(self, size: int | None = None) -> int:
        self._copy()
        return super().truncate(size)

    def _copy(self) -> None:
        if not self.is_copied:
            copy = os.open(self.path, os.O_RDWR)
            os.lseek(copy, self.tell(), os.SEEK_SET)
            os.dup2(copy, self.fileno(), inheritable=False)
            os.close(copy)
            self.is_copied = True


def _open(is_large: Any, plain: Any, /, file: Any, mode: str = "r", *more: Any, **keys: Any) -> Any:
    if mode in ("r+b", "rb+") and is_large(file):
        return io.BufferedRandom(_CopiedWhenWritten(file))
    return plain(file, mode, *more, **keys)


def _map_privately(module: Any) -> None:
    """What is written to such a mapping stays in the process that wrote it."""
    plain = module.mmap

    class Mapping(plain):  # type: ignore[misc, valid-type]
        def __new__(cls, fileno: int, length: int, *more: Any, **keys: Any) -> Any:
            try:
                return plain.__new__(cls, fileno, length, *more, **keys)
            except PermissionError:
                if os.fstat(fileno).st_size < LARGE_BYTES:
                    raise
            flags, offset = module.MAP_PRIVATE | MAP_NORESERVE, keys.get("offset", 0)
            return plain.__new__(cls, fileno, length, flags, offset=offset)

    module.mmap = Mapping


def _read_databases_only(is_large: Any, sqlite3: Any) -> None:
    from urllib.parse import quote

    plain = sqlite3.connect

    def connect(database: Any, *more: Any, **keys: Any) -> Any:
        if is_large(database):
            path = os.path.realpath(database)
            # With no write-ahead log to read, SQLite then needs no file beside the database.
            how = "mode=ro" if os.path.exists(f"{os.fsdecode(path)}-wal") else "mode=ro&immutable=1"
            database, keys["uri"] = f"file:{quote(path)}?{how}", True
        return plain(database, *more, **keys)

    sqlite3.connect = sqlite3.dbapi2.connect = connect
