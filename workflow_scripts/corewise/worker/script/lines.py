"""Reads steps from lines of output. The hook does so from inside, the supervisor from outside."""

from __future__ import annotations

import re
from typing import NamedTuple

MAX_LINE = 8192
ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A number is a counter only in the form 3/10, or beside one of these words: a loss, a time or a
# date also grows.
COUNTED = r"(?:step|iter|iteration|it|batch|epoch|episode|sample|item|row|frame|token|file)(?:e?s)?"
WHOLE = r"\d{1,3}(?:,\d{3})+|\d{1,15}"
NOT_IN_A_NUMBER = r"(?![\d/]|[.,:]\d)"
COUNTER = re.compile(
    rf"(?<![\d./:,])({WHOLE}) ?(?:/|of) ?({WHOLE}){NOT_IN_A_NUMBER}"
    rf"|(?<![a-z/]){COUNTED}[\s:=#'\"\[]*({WHOLE})(?![\d/]|[.,:]\d| ?(?:/|of) ?\d)"
    rf"|(?<![\d./:,])({WHOLE}) ?{COUNTED}(?![a-z/]|[\s:=#]*\d)",
    re.IGNORECASE,
)


class Counter(NamedTuple):
    value: int
    total: int | None


def counters(line: str) -> list[Counter]:
    found = []
    for part, total, after_word, before_word in COUNTER.findall(line):
        value = int((part or after_word or before_word).replace(",", ""))
        found.append(Counter(value, int(total.replace(",", "")) if total else None))
    return found


def opening(line: str, words: int) -> str:
    """What a recurring line is known by: its first words, without its numbers."""
    return " ".join([*re.findall(r"[^\W\d_]+", line), *"#" * words][:words])


def is_of_sort(line: str, kind: str, key: str) -> bool:
    """`key` is the user's regex, or else a line's opening."""
    if kind == "progress":
        return re.search(key, line) is not None
    return kind == "line" and opening(line, len(key.split())) == key


class Splitter:
    def __init__(self) -> None:
        self.unfinished = ""

    def feed(self, text: str) -> list[str]:
        """A progress bar draws itself after a carriage return, and ends with none."""
        *lines, rest = re.split(r"[\r\n]+", self.unfinished + text)
        if text.rfind("\r") > text.rfind("\n"):
            lines, rest = [*lines, rest], ""
        self.unfinished = rest[:MAX_LINE]
        plain = (ANSI.sub("", line[:MAX_LINE]) for line in lines)
        return [line for line in plain if line.strip()]


class Tally:
    """Turns lines into steps, by one of their counters or, with None, one a line."""

    def __init__(self, counter: int | None) -> None:
        self.counter = counter
        self.last: Counter | None = None
        self.stride = 1

    def advance(self, line: str) -> int:
        if self.counter is None:
            return 1
        found = counters(line)
        if self.counter >= len(found):
            return 0
        before, now = self.last, found[self.counter]
        self.last = now
        if before is None:
            return 1
        if now.value >= before.value:
            self.stride = now.value - before.value or self.stride
            return now.value - before.value
        # It has begun again, in a new epoch.
        return max(0, before.total - before.value) + now.value if before.total else self.stride
