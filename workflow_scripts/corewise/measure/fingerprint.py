"""Hashes the files that a workload's timings depend on."""

import contextlib
import glob
import hashlib
import itertools
import os
import re
from collections.abc import Iterable

from corewise.config.command_line import tokens
from corewise.records.notebooks import PYTHON_FILES

# Reading a data set at every start would take too long; its size and date must do.
MAX_HASHED_BYTES = 64 * 2**20
SOURCE_SUFFIXES = (*PYTHON_FILES, ".sh")


def hash_file(path: str) -> str:
    try:
        status = os.stat(path)
        if status.st_size > MAX_HASHED_BYTES:
            return f"{status.st_size}@{status.st_mtime_ns}"
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return "unreadable"


def hash_files(folder: str, names: Iterable[str]) -> dict[str, str]:
    return {name: hash_file(os.path.join(folder, name)) for name in sorted(set(names))}


def watched_files(folder: str, pattern: str) -> list[str]:
    """A folder stands for all the files in it."""
    pattern = os.path.expanduser(pattern)
    if os.path.isfile(os.path.join(folder, pattern)):
        return [pattern]
    if os.path.isdir(os.path.join(folder, pattern)):
        pattern = os.path.join(glob.escape(pattern), "**")
    return [
        name
        for name in glob.glob(pattern, root_dir=folder, recursive=True)
        if os.path.isfile(os.path.join(folder, name)) and "__pycache__" not in name
    ]


def command_words(command: str) -> list[str]:
    """The words that could name an input file: not those that output is redirected to."""
    words = tokens(command)
    names = []
    for before, word in zip(["", *words], words, strict=False):
        if before == "-m":
            names += [word.replace(".", "/") + end for end in (".py", "/__main__.py")]
        elif not re.fullmatch(r"&?>+[|&]?", before):
            names += [word, word.partition("=")[2]]
    # `cd src && python train.py` names src/train.py.
    folders = [word for before, word in itertools.pairwise(words) if before == "cd"]
    names += [os.path.join(folder, name) for folder in folders for name in names]
    return [os.path.expanduser(name) for name in dict.fromkeys(names) if name]


def command_files(folder: str, command: str) -> list[str]:
    return [name for name in command_words(command) if os.path.isfile(os.path.join(folder, name))]


def stamps(folder: str, names: Iterable[str]) -> dict[str, int]:
    """When each was last written, of those that exist."""
    found = {}
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            found[name] = os.stat(os.path.join(folder, name)).st_mtime_ns
    return found
