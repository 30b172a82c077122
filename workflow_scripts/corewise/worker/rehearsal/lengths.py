"""How long a loop would have run: by what it goes over, or by a counter that nears its limit."""

from __future__ import annotations

import contextlib
import linecache
import operator
import re
import sys
import types
from dataclasses import dataclass
from typing import Any

from corewise.worker.own_code import is_own


def length_of(items: Any) -> int | None:
    """Without taking an item. It looks through `enumerate`, `zip`, `map` and progress bars."""
    with contextlib.suppress(Exception):  # a length may raise anything
        if isinstance(items, (enumerate, zip, map)):
            parts: Any = items.__reduce__()[1]
            lengths = [length_of(one) for one in parts if hasattr(one, "__next__")]
            return min(length for length in lengths if length is not None)
        if isinstance(items, types.GeneratorType):
            frame: Any = items.gi_frame
            is_of_a_container = frame.f_code.co_name == "__iter__"
            return len(frame.f_locals["self"]) if is_of_a_container else None
        hint = operator.length_hint(items, -1)
        return hint if hint >= 0 else None
    return None


def list_among(names: list[str], frame: Any, size: int | None) -> tuple[str, int] | None:
    """The name and the length of the list that a loop of that size goes through."""
    for name in names if size else ():
        value = frame.f_locals.get(name, frame.f_globals.get(name))
        if type(value) in (list, tuple) and len(value) >= (size or 0):
            return name, len(value)
    return None


def last_of(items: Any) -> list[Any]:
    """The last item, if it can be had without the others."""
    if type(items).__name__.startswith("tqdm"):
        items = items.iterable
    return list(items[-1:]) if type(items) in (range, list, tuple) else []


@dataclass
class Countdown:
    """The gap between the two sides of a comparison, which a loop makes once in each iteration."""

    is_exit: bool
    first_gap: int
    gap: int
    position: int
    step: int = 0
    sightings: int = 1
    is_steady: bool = True
    was_true: bool = False

    def see(self, gap: int, position: int) -> None:
        step = self.gap - gap
        is_next = position == self.position + 1
        self.is_steady &= is_next and step * self.gap > 0 and self.step in (0, step)
        self.gap, self.position, self.step = gap, position, step
        self.sightings += 1

    @property
    def ends_at(self) -> int | None:
        """The iteration in which the gap closes."""
        if not (self.is_steady and self.step):
            return None
        return self.position + max(0, -(-self.gap // self.step))


def list_on_own_line() -> tuple[str, int] | None:
    """The name and the length of the longest list that the user's running line mentions."""
    frame: Any = sys._getframe()
    while frame and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    if frame is None:
        return None
    # The arguments of a call may stand on the lines below it.
    lines = linecache.getlines(frame.f_code.co_filename)[frame.f_lineno - 1 :][:2]
    known = {**frame.f_globals, **frame.f_locals}
    names = [name for name in re.findall(r"\w+", "".join(lines)) if type(known.get(name)) is list]
    return max(((name, len(known[name])) for name in names), key=lambda one: one[1], default=None)
