"""Tells corewise's files in a results folder from other people's, which are never touched.

A file is known by what it holds, so a folder stays ours when it is copied or an older release
wrote it.
"""

import itertools
import os
import re
from collections.abc import Collection
from pathlib import Path

from corewise.workflow.folders import ORDER_ID, OUTPUTS, Folders
from corewise.workflow.store import PARTIAL, StoreError, check_version

USUAL_FOLDER = "results"
SPARE_FOLDER = "corewise-results"
FILES = ("index.json", *OUTPUTS)
# How every release starts these, with the white space taken out.
OPENINGS = {
    "index.json": b'{"format_version":1,"works":[',
    "advice.json": b'{"format_version":1,"workloads":[',
    "summary.csv": b"machine,workload,params,python,mode,threads,settings,",
    "stacks.speedscope.json": b'{"exporter":"corewise",',
}
ROUND_OPENING = b'{"format_version":1,"crc32":'
PAGE_TITLE = b"<title>corewisereport</title>"
PARQUET_MARK = b"PAR1"
PARQUET_WORDS = (b"format_version", b"machine", b"workload", b"params")
# Room for the page's head, and for a Parquet footer with some hundreds of row groups.
HEAD_BYTES = 1024
FOOTER_BYTES = 2**20
VERSION = re.compile(rb'\{"format_version":(\d+)')


def check(folders: Folders) -> None:
    """Raises `StoreError` if a run would overwrite a file that is not ours, or is too new."""
    results = folders.results
    for name in ("index.json", "advice.json"):
        _check_format(results / name)
    foreign = [results / name for name in FILES if _is_foreign(results / name, folders)]
    if os.path.lexists(folders.rounds) and not folders.rounds.is_dir():
        foreign.append(folders.rounds)
    if foreign:
        them = "it" if len(foreign) == 1 else "them"
        raise StoreError(
            f"corewise did not write {', '.join(map(str, foreign))}, and will not replace {them}. "
            f"Move {them} away, or choose another folder with `results: NAME` in the config, "
            "--config results=NAME, or `corewise tune --results NAME`."
        )


def round_files(folders: Folders, planned: Collection[str] = ()) -> list[Path]:
    """Our stored rounds, damaged ones too. Raises `StoreError` if one has a newer format."""
    found = []
    for folder in _order_folders(folders):
        paths = [path for path in folder.glob("*.json") if path.stem.isdigit()]
        for path in paths:
            _check_format(path)
        is_known = folder.name in planned or folders.order_file(folder.name).exists()
        if is_known or any(_starts_like(path, ROUND_OPENING) for path in paths):
            found += paths
    return found


def half_written(folders: Folders) -> list[Path]:
    """What `store.replacing` left behind when it was killed."""
    ending = rf"\.\d+{re.escape(PARTIAL)}"
    beside = re.compile(rf"\.({'|'.join(map(re.escape, FILES))}){ending}")
    found = [path for path in folders.results.glob(".*") if beside.fullmatch(path.name)]
    for folder in _order_folders(folders):
        found += [
            p for p in folder.glob(".*") if re.fullmatch(rf"\.\d+\.(json|log){ending}", p.name)
        ]
    return found


def free_folder() -> Path:
    """The first of the usual names that a run may write to."""
    spares = (f"{SPARE_FOLDER}-{number}" for number in itertools.count(2))
    names = itertools.chain([USUAL_FOLDER, SPARE_FOLDER], spares)
    return next(Path(name) for name in names if _is_free(Path(name)))


def latest_folder() -> Path:
    """Of the names that `free_folder` gives, the one that was reported on last."""
    indexes = [Path(USUAL_FOLDER, "index.json"), *Path().glob(f"{SPARE_FOLDER}*/index.json")]
    ours = [path for path in indexes if _is_ours(path)]
    return max(ours, key=os.path.getmtime, default=indexes[0]).parent


def _is_free(results: Path) -> bool:
    if os.path.lexists(results) and not (results.is_dir() and os.access(results, os.W_OK)):
        return False
    try:
        check(Folders(results))
        round_files(Folders(results))
    except StoreError:
        return False
    return True


def _order_folders(folders: Folders) -> list[Path]:
    return [path for path in folders.rounds.glob("*") if ORDER_ID.fullmatch(path.name)]


def _is_foreign(path: Path, folders: Folders) -> bool:
    if not os.path.lexists(path):
        return False
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return True
    if _is_ours(path):
        return False
    # The index is written before the outputs, and the rounds before the index.
    was_written = round_files(folders) if path == folders.index else _is_ours(folders.index)
    return not (was_written and _is_cut_short(path))


def _is_ours(path: Path) -> bool:
    if path.name in OPENINGS:
        return _starts_like(path, OPENINGS[path.name])
    if path.suffix == ".html":
        return PAGE_TITLE in _head(path)
    footer = _footer(path)
    return footer.endswith(PARQUET_MARK) and all(word in footer for word in PARQUET_WORDS)


def _is_cut_short(path: Path) -> bool:
    """As a crash or a full disk leaves a file: too little of it is left to say whose it was."""
    head = _head(path).rstrip(b"\0")
    if path.suffix == ".parquet" and head.startswith(PARQUET_MARK):
        return head == PARQUET_MARK or not _footer(path).endswith(PARQUET_MARK)
    return OPENINGS.get(path.name, b"").startswith(head)


def _check_format(path: Path) -> None:
    if found := VERSION.match(_head(path)):
        check_version(path, int(found[1]))


def _starts_like(path: Path, opening: bytes) -> bool:
    return VERSION.sub(b'{"format_version":1', _head(path), count=1).startswith(opening)


def _head(path: Path) -> bytes:
    if not path.is_file() or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return b"".join(file.read(HEAD_BYTES).split())


def _footer(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - FOOTER_BYTES))
        return file.read()
