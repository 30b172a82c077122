"""Applies a diff in the form of `git diff` to files in memory."""

import os
import re
from collections.abc import Callable

from corewise.records.edits import NO_FILE
from corewise.records.notebooks import PYTHON_FILES

# Bytes are taken one to a character, since the files may have any encoding.
ONE_BYTE_A_CHARACTER = "latin-1"
FILE_NAMES = re.compile(r"(?m)^--- ([^\t\r\n]+).*\n\+\+\+ ([^\t\r\n]+).*\n(?=@@ )")
HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
NO_NEWLINE = "\\ No newline"


class DiffError(Exception):
    """The message says where and why."""


def applied(diff: bytes, read: Callable[[str], bytes]) -> dict[str, bytes]:
    """The new contents of each file that it names."""
    _, *parts = FILE_NAMES.split(diff.decode(ONE_BYTE_A_CHARACTER))
    if not parts:
        raise DiffError("it holds no diff; write one with `git diff > FILE`")
    files = {}
    for old, new, hunks in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        named = (old if new == NO_FILE else new).encode(ONE_BYTE_A_CHARACTER)
        name = re.sub(r"^[ab]/", "", os.fsdecode(named))
        if new == NO_FILE or not name.endswith(PYTHON_FILES):
            raise DiffError(f"only Python files can be changed or added, and it changes {name}")
        try:
            source = b"" if old == NO_FILE else read(name)
        except OSError:
            raise DiffError(
                f"there is no {name}; its paths must start from the config's folder"
            ) from None
        files[name] = "".join(_patched(lines_of(source), hunks, name)).encode(ONE_BYTE_A_CHARACTER)
    return files


def lines_of(source: bytes) -> list[str]:
    """As git sees them: only a line feed ends one."""
    *whole, rest = source.decode(ONE_BYTE_A_CHARACTER).split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def _patched(lines: list[str], hunks: str, name: str) -> list[str]:
    """Line ends are not compared, since an editor may have saved the diff with others."""
    rows = [f"{row}\n" for row in hunks.split("\n")]
    for at in reversed([at for at, row in enumerate(rows) if HUNK.match(row)]):
        start, *counts = (int(one or 1) for one in HUNK.findall(rows[at])[0])
        before, after = _sides(rows[at + 1 :], *counts)
        bare, wanted = ([line.rstrip("\r\n") for line in one] for one in (lines, before))
        fits = [n for n in range(len(lines) + 1) if bare[n : n + len(wanted)] == wanted]
        if not fits:
            raise DiffError(f"it does not fit {name} at line {start}")
        place = min(fits, key=lambda n: abs(n - start + 1))
        lines[place : place + len(before)] = after
    return lines


def _sides(rows: list[str], old_count: int, new_count: int) -> tuple[list[str], list[str]]:
    before: list[str] = []
    after: list[str] = []
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        if len(before) >= old_count and len(after) >= new_count:
            break
        mark, line = (row[0], row[1:]) if row.strip("\r\n") else (" ", row)
        line = line[:-1] if following.startswith(NO_NEWLINE) else line
        before += [line] * (mark in " -")
        after += [line] * (mark in " +")
    return before, after
