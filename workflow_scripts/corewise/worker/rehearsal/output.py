"""Records what a script prints and writes, as numbers. No text is kept."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
import zlib
from typing import Any

from corewise.worker.own_code import PACKAGE, STANDARD_LIBRARY, is_installed, is_own, real_path
from corewise.worker.rehearsal.loops import Loops
from corewise.worker.rehearsal.record import Record
from corewise.worker.script.lines import MAX_LINE
from corewise.worker.script.pieces import piece_of

NUMBER = re.compile(r"(?<![\w.])-?\d{1,15}(?:\.(\d{1,20}))?(?:e([-+]?\d{1,2}))?(?![\d.])")
# These are about the run and not its results: dates, times of day, addresses and paths.
INCIDENTAL = re.compile(r"\d+[-/]\d+[-/]\d+|\d+:\d\d[\d:.,]*|0x\w+|(?<![\w)])/[\w./-]+")
# And so is a number beside one of these words. Durations are found by `session.skew_clocks`.
OF_THE_PROCESS = r"(?:threads?|workers?|[kmg]i?b|memory|mem|rss|pid|cpu|seconds|secs?|m?s)"
ABOUT_THE_PROCESS = re.compile(
    rf"(?i)(?<![a-z]){OF_THE_PROCESS}[\s:=]+[\d.]+|[\d.]+ ?{OF_THE_PROCESS}(?![a-z])"
)
WRITING = os.O_WRONLY | os.O_RDWR
# A line with more numbers is a vector, whose small entries must not be judged one by one.
MOST_NUMBERS_APART = 16
# A cut run writes few lines, and these stand for the rest of a longer file.
MOST_LINES_READ = 500
MOST_FILES_READ = 20


def plain_name(path: Any) -> str:
    """A name often holds a date, a score or a random id."""
    return re.sub(r"[^\W_]*\d[^\W_]*", "#", os.path.basename(os.fsdecode(path)))


def watch_prints(loops: Loops, record: Record) -> None:
    def note(line: str) -> None:
        if "torch" not in sys.modules:  # then nothing else shows its steps
            loops.note("steps", "line")
        if loops.activity:  # until then it is announcing its options
            with loops.untimed():
                _note_line(record, "print", "", line)

    def watch(stream: Any) -> None:
        plain, unfinished = stream.write, ""

        def write(text: str) -> Any:
            nonlocal unfinished
            if loops.is_followed and is_users_own(sys._getframe(1)):
                *lines, unfinished = re.split(r"[\r\n]", unfinished[:MAX_LINE] + text)
                for line in filter(None, lines):
                    note(line)
            return plain(text)

        stream.write = write

    for stream in filter(None, (sys.stdout, sys.stderr)):
        watch(stream)


def watch_files(loops: Loops, record: Record) -> None:
    """Those in the working folder. Elsewhere, libraries fill caches in one run only."""
    folder = real_path(os.getcwd()) + os.sep

    def audit(event: str, arguments: Any) -> None:
        if event == "open" and arguments[2] & WRITING and not isinstance(arguments[0], int):
            name = os.fsdecode(arguments[0])
            path = real_path(name)
            is_hidden = "/." in path[len(folder) - 1 :] or "__pycache__" in path
            if loops.is_followed and path.startswith(folder) and not is_hidden:
                record.files[plain_name(path)] = os.path.abspath(name)

    sys.addaudithook(audit)


def read_files(record: Record) -> None:
    """At the script's end: the arrays and the text that it has written."""
    for name, path in list(record.files.items())[:MOST_FILES_READ]:
        with contextlib.suppress(Exception):  # it may be gone, or neither of those
            if path.endswith((".npy", ".npz")):
                _read_arrays(record, name, path)
            elif path:
                with open(path, encoding="utf-8") as file:
                    for line in list(itertools.islice(file, MOST_LINES_READ)):
                        _note_line(record, "written", f"{name}/", line)


def _read_arrays(record: Record, name: str, path: str) -> None:
    torch, loaded = sys.modules["torch"], sys.modules["numpy"].load(path)
    for key, array in loaded.items() if path.endswith(".npz") else [("", loaded)]:
        piece = piece_of(torch, torch.from_numpy(array))
        record.add("written", f"{name}/{key}", piece.numbers, [*piece.shape, piece.not_finite])


def _note_line(record: Record, kind: str, prefix: str, line: str) -> None:
    """Its words name its series, so a line with other words has no counterpart."""
    line = ABOUT_THE_PROCESS.sub("", INCIDENTAL.sub("", record.echoes.sub("", line[:MAX_LINE])))
    words = zlib.crc32(" ".join(re.findall(r"[^\W\d_]{2,}", line)).encode(errors="replace"))
    name, found = f"{prefix}{words:x}", list(NUMBER.finditer(line))
    last_digits = [10.0 ** (int(one[2] or 0) - len(one[1] or "")) for one in found]
    if not found or len(found) > MOST_NUMBERS_APART:
        numbers = [float(one[0]) for one in found[: 2 * MOST_NUMBERS_APART]]
        record.add(kind, name, numbers, (), min(last_digits, default=0.0) * len(numbers))
        return
    for at, number in enumerate(found):
        record.add(kind, f"{name} {at}", [float(number[0])], (), last_digits[at])


def is_users_own(frame: Any) -> bool:
    """Whether the user's code made the call, directly or through the standard library."""
    while frame:
        path = frame.f_code.co_filename
        if is_installed(path) or path.endswith("/warnings.py"):
            return False
        if not path.startswith((STANDARD_LIBRARY, PACKAGE, "<")):
            return is_own(path)
        frame = frame.f_back
    return False
