"""A copy of the project as a commit had it, with today's untracked data linked in.

git is asked only through plumbing and an index of our own, so the user's is never written.
"""

import contextlib
import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from corewise.measure.fingerprint import SOURCE_SUFFIXES, hash_file

# Bytecode is today's, and the others would lead back into the copy.
NOT_LINKED = (".git", ".snakemake", "__pycache__")
SUBMODULE = "160000"
# A folder with more entries is data, and would take seconds to link file by file.
MOST_IN_AN_OPENED_FOLDER = 20_000


class RevisionError(Exception):
    """Why that commit cannot be run."""


@dataclass(frozen=True)
class Revision:
    commit: str
    top: Path
    """Of the working tree."""
    copy: Path
    folder: str
    """The config's folder, within the copy."""
    changed: frozenset[str]
    """The paths that may be otherwise in the working tree."""

    @classmethod
    def check_out(cls, name: str, folder: str, place: Path) -> "Revision":
        commit = resolve(name, folder)
        top = Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()
        home = place.resolve() / commit
        shutil.rmtree(home, ignore_errors=True)
        copy = home / (top.name or "project")
        copy.mkdir(parents=True)
        (place / ".gitignore").write_text("*\n")
        differing = ("diff-index", "-z", "--name-only", "--ignore-submodules=dirty", commit)
        changed = frozenset(_paths(top, *differing))
        inside = Path(folder).resolve().relative_to(top)
        _fill(top, copy, commit, changed, inside)
        _link_untracked(top, copy, set(_paths(top, "ls-files", "-z")))
        _open_linked_folders(copy, top)
        _link_into(home, top.parent.iterdir())  # for paths such as ../data
        return cls(commit, top, copy, str(copy / inside), changed)

    def leaks(self, loaded: Iterable[str]) -> list[Path]:
        """Those of a run's files that are the working tree's, and that the commit has otherwise."""
        paths = (Path(self.folder, name).resolve() for name in loaded)
        todays = [path.relative_to(self.top) for path in paths if path.is_relative_to(self.top)]
        return [
            path
            for path in todays
            if str(path) in self.changed
            if hash_file(str(self.top / path)) != hash_file(str(self.copy / path))
        ]

    def import_folders(self, modules: Iterable[Path]) -> list[str]:
        """From where Python would import the copy's versions of these."""
        found = []
        for module in modules:
            above = (one for one in module.parents if not (self.top / one / "__init__.py").exists())
            found.append(str(self.copy / next(above, "")))
        return list(dict.fromkeys(found))


def resolve(name: str, folder: str) -> str:
    _git(folder, "rev-parse", "--show-toplevel")
    try:
        return _git(
            folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
        ).strip()
    except RevisionError:
        hint = "a shallow clone, as in CI, must fetch it first"
        raise RevisionError(f'git knows no commit "{name}" here; {hint}') from None


def edited_files(name: str, folder: str) -> list[str]:
    """Those that differ from that commit, and new Python files, as paths from the folder."""
    commit, top = resolve(name, folder), Path(_git(folder, "rev-parse", "--show-toplevel").strip())
    changed = _paths(top, "diff", "-z", "--name-only", "--no-renames", commit)
    new = _paths(top, "ls-files", "-z", "--others", "--exclude-standard")
    new = [
        one for one in new if one.endswith(".py") and not re.search(r"(^|/)\.|site-packages/", one)
    ]
    return [os.path.relpath(top / one, folder) for one in (*changed, *new) if (top / one).is_file()]


def _fill(top: Path, copy: Path, commit: str, changed: frozenset[str], inside: Path) -> None:
    """Python finds its imports from where a script really is, so source is never a link.

    Other folders are linked whole where they can be, since `os.walk` enters no link within one.
    """
    entries = (entry.partition("\t") for entry in _paths(top, "ls-tree", "-r", "-z", commit))
    modes = {name: about for about, _, name in entries}
    written = [name for name in modes if name in changed or name.endswith(SOURCE_SUFFIXES)]
    if submodules := [name for name in written if modes[name].startswith(SUBMODULE)]:
        raise RevisionError(f"the submodule {submodules[0]} differs; compare two clones instead")
    unlinked = {inside, *inside.parents}
    unlinked |= {folder for name in (*written, *changed) for folder in Path(name).parents}
    (copy / inside).mkdir(parents=True, exist_ok=True)
    for path in map(Path, modes.keys() - written):
        link = next(one for one in (*reversed(path.parents), path) if one not in unlinked)
        if not (copy / link).is_symlink():
            (copy / link).parent.mkdir(parents=True, exist_ok=True)
            (copy / link).symlink_to(top / link)
    index = copy.parent / ".corewise-index"
    _git(top, "read-tree", commit, index=index)
    writing = ("checkout-index", "-z", "--stdin", "--ignore-skip-worktree-bits")
    _git(top, *writing, f"--prefix={copy}/", index=index, given="\0".join(written))


def _link_untracked(top: Path, copy: Path, tracked: set[str]) -> None:
    for folder, _, _ in list(os.walk(copy)):
        inside = Path(folder).relative_to(copy)
        # A commit may hold files under `.snakemake`, where the copy itself lies.
        if (top / inside).is_dir() and set(inside.parts).isdisjoint(NOT_LINKED):
            names = [name for name in os.listdir(top / inside) if str(inside / name) not in tracked]
            _link_into(Path(folder), (top / inside / name for name in names))


def _open_linked_folders(copy: Path, top: Path) -> None:
    """A script may `rmtree` its output folder, which Python refuses to do with a link."""
    for folder, names, _ in list(os.walk(copy)):
        for link in (Path(folder, name) for name in names if not name.startswith(".")):
            real = top / link.relative_to(copy)
            if link.is_symlink() and link.readlink() == real and _is_plain_and_small(real):
                link.unlink()
                _link_file_by_file(real, link)


def _link_file_by_file(real: Path, twin: Path) -> None:
    twin.mkdir()
    for path in real.iterdir():
        if _is_plain(path):
            _link_file_by_file(path, twin / path.name)
        else:
            (twin / path.name).symlink_to(path)


def _is_plain(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK | os.X_OK)


def _is_plain_and_small(folder: Path) -> bool:
    names = (name for _, folders, files in os.walk(folder) for name in (*folders, *files))
    return _is_plain(folder) and not any(itertools.islice(names, MOST_IN_AN_OPENED_FOLDER, None))


def _link_into(folder: Path, paths: Iterator[Path]) -> None:
    with contextlib.suppress(PermissionError):  # then the work cannot list them either
        for path in paths:
            twin = folder / path.name
            if path.name in NOT_LINKED or os.path.lexists(twin):
                continue
            if path.suffix in SOURCE_SUFFIXES and path.is_file() and os.access(path, os.R_OK):
                shutil.copy(path, twin)
            else:
                twin.symlink_to(path)


def _paths(top: Path, *arguments: str) -> list[str]:
    return _git(top, *arguments).split("\0")[:-1]


def _git(folder: str | Path, *arguments: str, index: Path | None = None, given: str = "") -> str:
    if shutil.which("git") is None:
        raise RevisionError("it needs git, which is not installed")
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    # A split index would write its shared half into .git, and a new index would call a hook.
    options = ["-c", "core.splitIndex=false", "-c", f"core.hooksPath={os.devnull}"]
    command = ["git", *options, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=env, input=os.fsencode(given), capture_output=True
    )
    if done.returncode:
        raise RevisionError(f"git says: {os.fsdecode(done.stderr).strip().splitlines()[0]}")
    return os.fsdecode(done.stdout)
