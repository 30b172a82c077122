"""Saves what a private run downloaded or compiled, so that later runs need not do it again.

A checkpoint must never be taken for a download, or the next run would resume from it. So outside
the libraries' caches a file is saved only if it is new, and was either finished before the first
step or is, to the byte, as large as something that was fetched.
"""

import contextlib
import math
import os
import shutil
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from corewise.measure.cgroups import read_text
from corewise.measure.mounts import is_within, nearest
from corewise.measure.tree import Tree
from corewise.worker.fetches import STAMP_LAG_S

# Larger than an API's answer. It counts as a download even if the file is gone, once unpacked.
LARGE_BYTES = 256 * 2**10
# A script that finds its archive may take it that it was unpacked as well.
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".7z")
# Hugging Face's folders, wherever a `cache_dir` puts them.
HUB_FOLDERS = ("/models--", "/datasets--")


@dataclass(frozen=True)
class Saved:
    spares_work: bool = False
    """Later runs start sooner than this one did."""
    missed: bool = False
    """It downloaded something that the next run will download again."""


@dataclass(frozen=True)
class _File:
    path: str
    """As the run saw it."""
    source: str
    size: int
    written_at: float


def save(tree: Tree, first_step: float | None, is_at_rest: bool) -> Saved:
    """`first_step` is by the monotonic clock. At rest, the run has no file half written."""
    view = tree.view
    if view is None or view.kept is None:
        return Saved()
    until = -math.inf if first_step is None else first_step + time.time() - time.monotonic()
    written = [file for file in _written(tree.layers) if file.written_at > tree.started_at]
    new = [file for file in written if not os.path.lexists(file.path)]
    start_up = [file for file in new if file.written_at < until - STAMP_LAG_S]

    cached = [
        file
        for file in (new if is_at_rest else start_up)
        if nearest(file.path, view.caches) or any(part in file.path for part in HUB_FOLDERS)
    ]
    cached += [file for file in start_up if is_within(file.path, view.user_cache)]
    fetches = _fetches(tree, new)
    if first_step is not None:
        since = min(fetches, default=math.inf) - STAMP_LAG_S
        downloaded = [file for file in start_up if file.written_at > since]
    else:
        whole = [file for file in new if is_at_rest and file.size in fetches.values()]
        downloaded = [file for file in whole if not file.path.endswith(ARCHIVES)]

    bytecode = [file for file in written if "/__pycache__/" in file.path]
    for file in {*cached, *downloaded, *bytecode}:
        is_real = nearest(file.path, view.real_caches) is not None
        _copy(file.source, file.path if is_real else view.kept + file.path)
    cached_bytes = sum(file.size for file in set(cached))
    is_start_up = any(at < until for at in fetches) or first_step is None
    return Saved(
        spares_work=bool(downloaded) or cached_bytes >= LARGE_BYTES,
        missed=bool(fetches) and is_start_up and not downloaded and cached_bytes < LARGE_BYTES,
    )


def _fetches(tree: Tree, new: list[_File]) -> dict[float, int]:
    """The size of each download, by when it began. `worker.fetches` notes them."""
    sizes = {file.size for file in new if file.size}
    rows = (line.split() for line in read_text(tree.fetches).splitlines())
    noted = {float(row[0]): int(row[1]) for row in rows if len(row) == 2}
    return {at: size for at, size in noted.items() if size in sizes or size >= LARGE_BYTES}


def _written(layers: str) -> Iterator[_File]:
    for layer in Path(layers).glob("*"):
        covers, upper = os.readlink(layer / "covers"), str(layer / "upper")
        for folder, _, names in os.walk(upper):
            for source in (f"{folder}/{name}" for name in names):
                with contextlib.suppress(FileNotFoundError):
                    found = os.lstat(source)
                    if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                        # Not the mtime: unpacking sets that to the archive's.
                        path = covers + source.removeprefix(upper)
                        yield _File(path, source, found.st_size, found.st_ctime)


def _copy(source: str, path: str) -> None:
    """Whole or not at all. What cannot be saved is only fetched again."""
    partial = f"{path}.{os.getpid()}.partial"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        shutil.copy2(source, partial, follow_symlinks=False)
        os.replace(partial, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(partial)
