"""Records the numbers that a script prints, and the files that it writes. No text is kept."""

from __future__ import annotations

import os
import re
import sys
import zlib
from typing import Any

from corewise.worker.own_code import PACKAGE, STANDARD_LIBRARY, is_installed, is_own, real_path
from corewise.worker.rehearsal.loops import Loops
from corewise.worker.rehearsal.record import Record
from corewise.worker.script.lines import MAX_LINE

NUMBER = re.compile(r"(?<![\w.])-?\d{1,15}(?:\.(\d{1,20}))?(?:e([-+]?\d{1,2}))?(?![\d.])")
# These are about the run and not its results: dates, times of day, addresses and paths.
INCIDENTAL = re.compile(r"\d+[-/]\d+[-/]\d+|\d+:\d\d[\d:.,]*|0x\w+|(?<![\w)])/[\w./-]+")
# And so is a number beside one of these words. Durations are found by `session.skew_clocks`.
OF_THE_PROCESS = r"(?:threads?|workers?|[kmg]i?b|memory|mem|rss|pid|cpu|seconds|secs?|m?s)"
ABOUT_THE_PROCESS = re.compile(
    rf"(?i)(?<![a-z]){OF_THE_PROCESS}[\s:=]+[\d.]+|[\d.]+ ?{OF_THE_PROCESS}(?![a-z])"
)
WRITING = os.O_WRONLY | os.O_RDWR


def plain_name(path: Any) -> str:
    """A name often holds a date, a score or a random id."""
    return re.sub(r"[^\W_]*\d[^\W_]*", "#", os.path.basename(os.fsdecode(path)))


def watch_prints(loops: Loops, record: Record) -> None:
    def watch(stream: Any) -> None:
        plain, unfinished = stream.write, ""

        def write(text: str) -> Any:
            nonlocal unfinished
            if loops.is_followed and _is_users_own(sys._getframe(1)):
                with loops.untimed():
                    *lines, unfinished = re.split(r"[\r\n]", unfinished[:MAX_LINE] + text)
                    for line in filter(None, lines):
                        _note_line(loops, record, line[:MAX_LINE])
            return plain(text)

        stream.write = write

    for stream in filter(None, (sys.stdout, sys.stderr)):
        watch(stream)


def watch_files(loops: Loops, record: Record) -> None:
    """Those in the working folder. Elsewhere, libraries fill caches in one run only."""
    folder = real_path(os.getcwd()) + os.sep

    def audit(event: str, arguments: Any) -> None:
        if event == "open" and arguments[2] & WRITING and not isinstance(arguments[0], int):
            path = real_path(os.fsdecode(arguments[0]))
            if (
                loops.is_followed
                and path.startswith(folder)
                and "/." not in path[len(folder) - 1 :]
            ):
                record.files.update([plain_name(path)] if "__pycache__" not in path else [])

    sys.addaudithook(audit)


def _note_line(loops: Loops, record: Record, line: str) -> None:
    if "torch" not in sys.modules:  # then nothing else shows its steps
        loops.note("steps")
    if not loops.activity:  # it is still announcing its options
        return
    line = ABOUT_THE_PROCESS.sub("", INCIDENTAL.sub("", line))
    words = zlib.crc32(" ".join(re.findall(r"[^\W\d_]{2,}", line)).encode(errors="replace"))
    for at, found in enumerate(NUMBER.finditer(line)):
        last_digit = 10.0 ** (int(found[2] or 0) - len(found[1] or ""))
        record.add("print", f"{words:x} {at}", [float(found[0])], (), last_digit)


def _is_users_own(frame: Any) -> bool:
    """Whether the user's code wrote it, directly or through `logging`, and not a library."""
    while frame:
        path = frame.f_code.co_filename
        if is_installed(path) or path.endswith("/warnings.py"):
            return False
        if not path.startswith((STANDARD_LIBRARY, PACKAGE, "<")):
            return is_own(path)
        frame = frame.f_back
    return False
