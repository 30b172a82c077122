"""Which files a run with private writes may change in its own view, and which stay real."""

import functools
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corewise.sandbox import listeners
from corewise.sandbox.mounts import is_system, nearest, read_mounts

# These can hold overlayfs's upper layer. Network file systems and overlayfs itself cannot.
DISKS = ("ext4", "xfs", "btrfs", "f2fs")
# Each is one more mount for every run.
MOST_SOCKETS = 200
# The place goes into mount options and shell commands, which would read other characters as syntax.
PLAIN_PATH = re.compile(r"[\w/.-]+")


@dataclass(frozen=True)
class View:
    projects: list[str]
    usual: list[str]
    """The home folder and the temporary ones, which are writable wherever they lie."""
    state: str | None
    """corewise's own caches, which are real."""

    @classmethod
    def of(cls, folder: str, env: Mapping[str, str], state: Path | None = None) -> "View":
        folders = {os.path.realpath(path) for path in (folder, os.getcwd())}
        projects = sorted({_project_of(path) for path in folders})
        home = env.get("HOME") or os.path.expanduser("~")
        usual = [os.path.realpath(path) for path in (home, "/tmp", "/var/tmp")]
        own = os.path.realpath(state) if state else None
        return cls(projects, list(filter(os.path.isdir, usual)), own)

    def orders(self, tree_folder: str, has_network: bool) -> dict[str, Any]:
        """For `sandbox.ways`."""
        real = [os.path.realpath(tree_folder)]
        if self.state:
            os.makedirs(self.state, exist_ok=True)
            real.append(self.state)
        return {
            "layers": f"{_place_for_layers()}/{os.path.basename(tree_folder)}-layers",
            "projects": self.projects,
            "usual": self.usual,
            "real": real,
            "sockets": _sockets(has_network),
        }


def with_real_paths(text: bytes) -> bytes:
    """What a run has said, with the user's own paths for those in a copy of the project."""
    return _copy_root().sub(b"", text) if b"-layers/copy" in text else text


@functools.cache
def _copy_root() -> re.Pattern[bytes]:
    place = re.escape(os.fsencode(_place_for_layers()))
    return re.compile(place + rb"/corewise-[0-9a-f]{12}-layers/copy(?![\w-])")


def _sockets(has_network: bool) -> list[str]:
    """A server, such as a database's or the display's, cannot be reached through an overlay."""
    names = [name for name in listeners.unix_sockets().values() if name.startswith("/")]
    paths = {
        os.path.realpath(one) for one in names if has_network or listeners.is_name_service(one)
    }
    reachable = [path for path in sorted(paths) if not is_system(path) and os.access(path, os.W_OK)]
    return [path for path in reachable if Path(path).is_socket()][:MOST_SOCKETS]


def _project_of(folder: str) -> str:
    """The whole repository, if it is in one: a script in src/ may write to ../checkpoints."""
    above = [Path(folder), *Path(folder).parents[:-1]]
    return str(next((path for path in above if os.path.exists(path / ".git")), folder))


@functools.cache
def _place_for_layers() -> str:
    """A disk before memory: a script may write checkpoints of many gigabytes."""
    mounts = read_mounts()
    places = [os.path.realpath(path) for path in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    kinds = {
        place: mounts.get(nearest(place, list(mounts)) or "")
        for place in (*places, "/dev/shm")
        if os.access(place, os.W_OK) and PLAIN_PATH.fullmatch(place)
    }
    on_disk = [place for place, kind in kinds.items() if kind in DISKS]
    in_memory = [place for place, kind in kinds.items() if kind == "tmpfs"]
    return [*on_disk, *in_memory, *kinds, places[0]][0]
