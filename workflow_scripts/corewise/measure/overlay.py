"""Moves this process into a copy-on-write view of some folders, with or without root.

It runs in the keeper's child, just before that becomes the program. Each covered folder gets a
numbered layer, which holds `upper/` with all that was written there and a link, `covers`.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import shutil
import stat
from collections.abc import Iterator

from corewise.measure.mounts import is_within, nearest, read_mounts
from corewise.measure.processes import read_bytes

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE = 1, 0x20, 0x1000, 0x4000, 0x80000
# A remount must repeat these, and statvfs gives them with the values that mount takes.
LOCKED_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC
ALL_USERS = [b"0", b"0", b"4294967295"]
# Every run pays for these, so they keep the setup to about a tenth of a second.
MOST_LOOKED_AT = 5000
MOST_COPIED_BYTES = 64 * 2**20

LIBC = ctypes.CDLL(None, use_errno=True)


def enter(
    layers: str, projects: list[str], covered: list[str], real: list[str], kept: str | None
) -> None:
    """Cover `covered`, but for the paths in `real`; then copy in the files under `kept`."""
    foreign = []
    if LIBC.unshare(CLONE_NEWNS):
        foreign = [path for project in projects for path in _foreign(project)]
        _enter_user_namespace()
    _mount(None, "/", MS_REC | MS_SLAVE)  # nothing that we mount may show outside
    os.mkdir(layers, 0o700)
    view = _View(_handle(layers), foreign)
    # Once a folder is covered, only a handle taken before still leads to what is really there.
    sources = {path: _handle(path) for path in (*covered, *real) if os.path.exists(path)}
    earlier = _handle(kept) if kept and os.path.isdir(kept) else None
    for path in sorted(sources):  # a folder sorts before all that is in it
        if path in covered:
            view.cover(sources[path], path)
        elif nearest(path, covered) and os.path.exists(path):
            _mount(sources[path], path, MS_BIND | MS_REC)
    for source in _files(earlier) if earlier else ():
        path = source.removeprefix(str(earlier))
        if nearest(path, list(sources)) in covered:
            _restore(source, path)


def _enter_user_namespace() -> None:
    """As the same user, who loses the right to mount when the program starts."""
    user, group = os.geteuid(), os.getegid()
    if LIBC.unshare(CLONE_NEWUSER | CLONE_NEWNS):
        why = os.strerror(ctypes.get_errno())
        raise OSError(ctypes.get_errno(), f"the kernel allows no user namespace ({why})")
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _foreign(project: str) -> Iterator[str]:
    """What we may write although it has another owner or group, the shallowest first.

    In a user namespace the kernel will not copy such files on writing, so we do it beforehand.
    """
    room = MOST_COPIED_BYTES
    for entry in itertools.islice(_shallowest_first(project), MOST_LOOKED_AT):
        with contextlib.suppress(OSError):
            found = entry.stat(follow_symlinks=False)
            is_ours = (found.st_uid, found.st_gid) == (os.geteuid(), os.getegid())
            if is_ours or not os.access(entry.path, os.W_OK):
                continue
            if stat.S_ISDIR(found.st_mode):
                yield entry.path
            elif stat.S_ISREG(found.st_mode) and found.st_size <= room:
                room -= found.st_size
                yield entry.path


def _shallowest_first(top: str) -> Iterator[os.DirEntry[str]]:
    folders = [top]
    for folder in folders:
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder):
                yield entry
                # .git and .venv would use up the allowance, and scripts do not write there.
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                    folders.append(entry.path)


class _View:
    def __init__(self, layers: str, foreign: list[str]) -> None:
        self.layers, self.foreign = layers, foreign
        self.numbers = itertools.count()
        self.mounts = read_mounts()
        self.room = MOST_COPIED_BYTES
        # Only root may use the kind of attribute that lets a folder be renamed.
        is_root = read_bytes("/proc/self/uid_map").split() == ALL_USERS
        self.option = "redirect_dir=on" if is_root else "userxattr"

    def cover(self, source: str, path: str) -> None:
        layer = f"{self.layers}/{next(self.numbers)}"
        upper, work = f"{layer}/upper", f"{layer}/work"
        for folder in (layer, upper, work):
            os.mkdir(folder)
        os.symlink(path, f"{layer}/covers")
        os.chmod(upper, stat.S_IMODE(os.stat(source).st_mode) | stat.S_IRWXU)
        if any(point != path and is_within(point, path) for point in self.mounts):
            self._cover_piece_by_piece(source, path, upper)
            return
        for inside in (
            one.removeprefix(path) for one in self.foreign if one.startswith(f"{path}/")
        ):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(upper + inside), exist_ok=True)
                if os.path.isdir(source + inside):
                    os.mkdir(upper + inside)
                else:
                    _copy(source + inside, upper + inside)
        options = f"lowerdir={source},upperdir={upper},workdir={work},{self.option}"
        _mount("overlay", path, 0, "overlay", options)

    def _cover_piece_by_piece(self, source: str, path: str, upper: str) -> None:
        """Overlayfs would hide the mounts below a folder, so it gets a stand-in that has them."""
        _mount(upper, path, MS_BIND)
        for name in os.listdir(source):
            # One that vanishes meanwhile, or is closed to us, is closed to the program too.
            with contextlib.suppress(FileNotFoundError, PermissionError, ConnectionError):
                self._place(f"{source}/{name}", f"{path}/{name}")

    def _place(self, source: str, path: str) -> None:
        found = os.lstat(source)
        if stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(source), path)
        elif stat.S_ISDIR(found.st_mode):
            os.mkdir(path)
            fd = os.open(source, os.O_RDONLY)  # a mount's options cannot quote every name
            try:
                self.cover(f"/proc/self/fd/{fd}", path)
            except OSError:  # a kind of file system that cannot be a layer
                _show_read_only(source, path)
            finally:
                os.close(fd)
        elif stat.S_ISREG(found.st_mode) and found.st_size <= self.room:
            self.room -= found.st_size
            _copy(source, path)
        else:
            open(path, "w").close()
            _show_read_only(source, path)


def _show_read_only(source: str, path: str) -> None:
    _mount(source, path, MS_BIND)
    _mount(None, path, MS_REMOUNT | MS_BIND | MS_RDONLY | os.statvfs(path).f_flag & LOCKED_FLAGS)


def _files(top: str) -> Iterator[str]:
    for folder, _, names in os.walk(top):
        yield from (f"{folder}/{name}" for name in names if not name.endswith(".partial"))


def _restore(source: str, path: str) -> None:
    """A file that is really there wins, but for bytecode, which Python checks by itself."""
    if os.path.realpath(path) == path and (path.endswith(".pyc") or not os.path.lexists(path)):
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            shutil.copy2(source, path, follow_symlinks=False)


def _copy(source: str, path: str) -> None:
    """The copy is ours, so the owner's rights must be those that we had as one of the group."""
    shutil.copy2(source, path)
    if os.access(source, os.W_OK):
        os.chmod(path, os.stat(path).st_mode | stat.S_IRUSR | stat.S_IWUSR)


def _handle(path: str) -> str:
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _mount(
    source: str | None, path: str, flags: int, kind: str | None = None, options: str | None = None
) -> None:
    what, where, how, data = (text and os.fsencode(text) for text in (source, path, kind, options))
    if LIBC.mount(what, where, how, ctypes.c_ulong(flags), data):
        why = os.strerror(ctypes.get_errno())
        raise OSError(ctypes.get_errno(), f"the kernel refuses a private mount ({why})", path)
