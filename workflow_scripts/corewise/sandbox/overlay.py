"""Moves this process into a copy-on-write view of every file, with or without root.

It builds a new root folder and changes into it. Each folder there is either an overlay, whose
writes land in a numbered layer, or read-only. So no link can lead to a real, writable file.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import itertools
import os
import shutil
import stat

from corewise.sandbox import foreign
from corewise.sandbox.kernel import LIBC
from corewise.sandbox.mounts import is_system, is_within, nearest, read_mounts
from corewise.sandbox.processes import read_bytes

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_MOVE = 1, 0x20, 0x1000, 0x2000
MS_REC, MS_PRIVATE = 0x4000, 0x40000
# A remount must repeat these, and statvfs gives them with the values that mount takes.
LOCKED_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC
ALL_USERS = [b"0", b"0", b"4294967295"]
# Every run pays for each piece, so a folder with more, such as /var/lib/docker, is read-only.
MOST_PIECES = 200
# Other programs' segments and semaphores, which come and go.
FOREIGN_SHARED_MEMORY = ("torch_", "sem.", "psm_", "corewise-", "__KMP_")


class StaysWritableError(Exception):
    """A real folder is writable in the view. Unlike an OSError, no step passes over this."""


def enter(layers: str, projects: list[str], usual: list[str], real: list[str]) -> None:
    """Raises OSError unless the `projects` can be written.

    `usual` are other folders that programs often write to. The paths in `real` stay real.
    """
    copied_first = []
    if LIBC.unshare(CLONE_NEWNS):
        copied_first = foreign.writable(projects, usual)
        _enter_user_namespace()
    # No mount of ours may show outside, and no later, writable mount may show here.
    _mount(None, "/", MS_REC | MS_PRIVATE)
    view = _View(layers, copied_first)
    view.cover_piece_by_piece("/")
    view.replace_shared_memory()
    for path in sorted({*projects, *usual} - {"/"}):  # a folder sorts before all that is in it
        view.make_writable(path, is_required=path in projects)
    for path in real:
        view.keep_real(path)
    os.chdir(view.root)
    _mount(".", "/", MS_MOVE)
    os.chroot(".")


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


class _View:
    """Its methods take real paths. Each is shown at the same path below `root`."""

    def __init__(self, layers: str, copied_first: list[str]) -> None:
        self.layers, self.root, self.copied_first = layers, f"{layers}/root", copied_first
        os.mkdir(self.root)
        self.numbers = itertools.count()
        self.mounts = read_mounts()
        self.room = foreign.MOST_COPIED_BYTES
        self.is_writable: dict[str, bool] = {}
        # Only root may use the kind of attribute that lets a folder be renamed.
        is_root = read_bytes("/proc/self/uid_map").split() == ALL_USERS
        self.option = "redirect_dir=on" if is_root else "userxattr"

    def cover_piece_by_piece(self, path: str) -> None:
        """Overlayfs would hide the mounts below a folder, so it gets a stand-in that has them."""
        names = os.listdir(path)
        _mount(f"{self._new_layer(path)}/upper", self.root + path, MS_BIND)
        self._place_all(path, names)

    def replace_shared_memory(self) -> None:
        """It stays in memory and keeps its size, since DataLoader's speed depends on both."""
        if os.path.isdir("/dev/shm"):
            path, found = os.path.realpath("/dev/shm"), os.statvfs("/dev/shm")
            options = f"size={found.f_blocks * found.f_frsize}"
            _mount("tmpfs", self.root + path, 0, "tmpfs", options)
            names = [one for one in os.listdir(path) if not one.startswith(FOREIGN_SHARED_MEMORY)]
            self._place_all(path, names[:MOST_PIECES])

    def make_writable(self, path: str, is_required: bool) -> None:
        if not self.is_writable[nearest(path, list(self.is_writable)) or "/"]:
            try:
                self._cover(path)
            except OSError:
                if is_required:
                    raise

    def keep_real(self, path: str) -> None:
        if os.path.isdir(path):
            os.makedirs(self.root + path, exist_ok=True)
        if os.path.exists(self.root + path):
            _mount(path, self.root + path, MS_BIND | MS_REC)

    def _place_all(self, folder: str, names: list[str]) -> None:
        self.is_writable[folder] = True
        for name in names:
            # One that vanishes meanwhile, or is closed to us, is closed to the program too.
            if os.path.lexists(path := os.path.join(folder, name)):
                with contextlib.suppress(FileNotFoundError):
                    self._place(path)

    def _place(self, path: str) -> None:
        found, shown = os.lstat(path), self.root + path
        if stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(path), shown)
        elif stat.S_ISDIR(found.st_mode):
            os.mkdir(shown)
            self._place_folder(path)
        elif (
            stat.S_ISREG(found.st_mode) and found.st_size <= self.room and os.access(path, os.W_OK)
        ):
            self.room -= found.st_size
            _copy(path, shown)
        else:
            open(shown, "w").close()
            self._show_read_only(path)

    def _place_folder(self, path: str) -> None:
        if path == "/proc":  # programs set their own name and limits there
            _mount(path, self.root + path, MS_BIND | MS_REC)
        elif is_system(path) and not path.startswith("/dev/shm/"):
            self._show_read_only(path)
        else:
            try:
                self._cover(path)
            except OSError:  # such as a kind of file system that cannot be a layer
                self._show_read_only(path)

    def _cover(self, path: str) -> None:
        if not self._mounts_below(path):
            self._overlay(path)
        elif self.mounts.get(path) != "autofs" and len(os.listdir(path)) <= MOST_PIECES:
            self.cover_piece_by_piece(path)
        else:
            raise OSError(0, "too many mounts and folders are mixed", path)

    def _overlay(self, path: str) -> None:
        layer = self._new_layer(path)
        for one in (one for one in self.copied_first if one.startswith(f"{path}/")):
            copy = f"{layer}/upper{one.removeprefix(path)}"
            with contextlib.suppress(OSError):
                os.makedirs(copy if os.path.isdir(one) else os.path.dirname(copy), exist_ok=True)
                if not os.path.isdir(one):
                    _copy(one, copy)
        lower = os.open(path, os.O_RDONLY)  # a mount's options cannot quote every name
        try:
            folders = f"lowerdir=/proc/self/fd/{lower},upperdir={layer}/upper,workdir={layer}/work"
            _mount("overlay", self.root + path, 0, "overlay", f"{folders},{self.option}")
        finally:
            os.close(lower)
        self.is_writable[path] = True

    def _show_read_only(self, path: str) -> None:
        _mount(path, self.root + path, MS_BIND | MS_REC)
        self.is_writable[path] = False
        for shown in (self.root + point for point in (path, *self._mounts_below(path))):
            if os.path.exists(shown):  # or else the program cannot reach it either
                _make_read_only(shown)

    def _mounts_below(self, path: str) -> list[str]:
        return [point for point in self.mounts if point != path and is_within(point, path)]

    def _new_layer(self, path: str) -> str:
        layer = f"{self.layers}/{next(self.numbers)}"
        for folder in (layer, f"{layer}/upper", f"{layer}/work"):
            os.mkdir(folder)
        os.chmod(f"{layer}/upper", stat.S_IMODE(os.stat(path).st_mode) | stat.S_IRWXU)
        return layer


def _make_read_only(point: str) -> None:
    try:
        locked = os.statvfs(point).f_flag & LOCKED_FLAGS
        _mount(None, point, MS_REMOUNT | MS_BIND | MS_RDONLY | locked)
    except OSError as error:
        # EINVAL: a later mount hides this one, so the path is no mount point.
        if error.errno != errno.EINVAL:
            raise StaysWritableError(f"{point} cannot be made read-only") from error


def _copy(source: str, path: str) -> None:
    """The copy is ours, so the owner's rights must be those that we had as one of the group."""
    shutil.copy2(source, path)
    os.chmod(path, os.stat(path).st_mode | stat.S_IRUSR | stat.S_IWUSR)


def _mount(
    source: str | None, path: str, flags: int, kind: str | None = None, options: str | None = None
) -> None:
    what, where, how, data = (text and os.fsencode(text) for text in (source, path, kind, options))
    if LIBC.mount(what, where, how, ctypes.c_ulong(flags), data):
        why = os.strerror(ctypes.get_errno())
        raise OSError(ctypes.get_errno(), f"the kernel refuses a private mount ({why})")
