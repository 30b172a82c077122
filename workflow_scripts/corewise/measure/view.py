"""Which files a run with private writes sees as copies, and which stay real."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corewise.measure.cgroups import read_text
from corewise.measure.mounts import is_within, nearest, read_mounts

# Where libraries keep what they download or compile: a variable, its value when it is unset, and
# the folders in there. A library's own folder may also hold tokens and settings.
LIBRARY_CACHES: list[tuple[str, str, tuple[str, ...]]] = [
    ("HF_HOME", "{cache}/huggingface", ("hub", "datasets", "modules", "xet")),
    ("HF_HUB_CACHE", "", ("",)),
    ("HF_DATASETS_CACHE", "", ("",)),
    ("TRANSFORMERS_CACHE", "", ("",)),
    ("SENTENCE_TRANSFORMERS_HOME", "", ("",)),
    ("TORCH_HOME", "{cache}/torch", ("hub", "kernels", "sentence_transformers")),
    ("TORCH_EXTENSIONS_DIR", "{cache}/torch_extensions", ("",)),
    ("TORCHINDUCTOR_CACHE_DIR", "", ("",)),
    ("TRITON_CACHE_DIR", "{home}/.triton/cache", ("",)),
    ("NUMBA_CACHE_DIR", "", ("",)),
    ("KERAS_HOME", "{home}/.keras", ("datasets", "models")),
    ("TFDS_DATA_DIR", "{home}/tensorflow_datasets", ("",)),
    ("SCIKIT_LEARN_DATA", "{home}/scikit_learn_data", ("",)),
    ("NLTK_DATA", "{home}/nltk_data", ("",)),
    ("KAGGLEHUB_CACHE", "{cache}/kagglehub", ("",)),
    ("UV_CACHE_DIR", "{cache}/uv", ("",)),
]
# These can hold overlayfs's upper layer. Network file systems and overlayfs itself cannot.
DISKS = ("ext4", "xfs", "btrfs", "f2fs")
SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/run")
# Each takes a descriptor while the view is made.
MOST_SOCKETS = 200


@dataclass(frozen=True)
class View:
    projects: list[str]
    covered: list[str]
    """The projects, the folders that their top-level links lead to, the home folder and /tmp."""
    caches: list[str]
    """The libraries' caches; those outside the projects are real."""
    user_cache: str
    state: str | None
    """corewise's own caches, which are real."""
    kept: str | None
    """Where downloads wait for the next run."""

    @classmethod
    def of(
        cls, folder: str, env: Mapping[str, str], state: Path | None = None, name: str = ""
    ) -> "View":
        """`name` tells one workload's downloads from another's."""
        tops = {_project_of(os.path.realpath(path)) for path in (folder, os.getcwd())}
        projects = _outermost([top for top in tops if top != "/" or os.path.samefile(folder, "/")])
        home = os.path.realpath(env.get("HOME") or os.path.expanduser("~"))
        others = [home, os.path.realpath("/tmp"), *_linked_from(projects)]
        covered = {*projects, *filter(_can_cover, others)}
        user_cache = os.path.realpath(env.get("XDG_CACHE_HOME") or f"{home}/.cache")
        caches = []
        for variable, usual, parts in LIBRARY_CACHES:
            if top := env.get(variable) or usual.format(home=home, cache=user_cache):
                top = os.path.join(folder, os.path.expanduser(top))
                caches += [os.path.realpath(os.path.join(top, part)) for part in parts]
        # A variable may point at the home folder or the project itself, which is no cache.
        caches = [cache for cache in caches if not any(is_within(one, cache) for one in covered)]
        own = os.path.realpath(state) if state else None
        return cls(projects, sorted(covered), caches, user_cache, own, own and f"{own}/kept/{name}")

    @property
    def real_caches(self) -> list[str]:
        return [cache for cache in self.caches if not nearest(cache, self.projects)]

    def orders(self, tree_folder: str) -> dict[str, Any]:
        """The arguments of `overlay.enter`."""
        real = [os.path.realpath(tree_folder), *self.real_caches, *self._sockets()]
        if self.state:
            os.makedirs(self.state, exist_ok=True)
            real.append(self.state)
        return {
            "layers": f"{_place_for_layers()}/{os.path.basename(tree_folder)}-layers",
            "projects": self.projects,
            "covered": self.covered,
            "real": real,
            "kept": self.kept,
        }

    def _sockets(self) -> list[str]:
        """A server, such as a database's or the display's, cannot be reached through a copy."""
        rows = (line.split(None, 7) for line in read_text("/proc/net/unix").splitlines())
        paths = {os.path.realpath(row[7]) for row in rows if len(row) > 7 and row[7][0] == "/"}
        inside = [path for path in sorted(paths) if nearest(path, self.covered)]
        with_access = [path for path in inside if os.access(path, os.W_OK)]
        return [path for path in with_access if Path(path).is_socket()][:MOST_SOCKETS]


def _project_of(folder: str) -> str:
    """The whole repository, if it is in one: a script in src/ may write to ../checkpoints."""
    above = [Path(folder), *Path(folder).parents[:-1]]
    return str(next((path for path in above if os.path.exists(path / ".git")), folder))


def _outermost(folders: list[str]) -> list[str]:
    return [one for one in sorted(folders) if not nearest(one, [f for f in folders if f != one])]


def _linked_from(projects: list[str]) -> list[str]:
    """As in `checkpoints -> /scratch/me`."""
    targets = []
    for project in projects:
        with contextlib.suppress(OSError):
            targets += [
                os.path.realpath(entry) for entry in os.scandir(project) if entry.is_symlink()
            ]
    return [target for target in targets if not nearest(target, projects)]


def _can_cover(path: str) -> bool:
    is_system = path == "/" or nearest(path, list(SYSTEM_FOLDERS))
    return not is_system and os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK)


def _place_for_layers() -> str:
    """A disk before memory: a script may write checkpoints of many gigabytes."""
    mounts = read_mounts()
    places = [os.path.realpath(path) for path in (tempfile.gettempdir(), "/var/tmp", "/dev/shm")]
    kinds = {
        place: mounts.get(nearest(place, list(mounts)) or "")
        for place in places
        if os.access(place, os.W_OK)
    }
    on_disk = [place for place, kind in kinds.items() if kind in DISKS]
    in_memory = [place for place, kind in kinds.items() if kind == "tmpfs"]
    return [*on_disk, *in_memory, places[0]][0]
