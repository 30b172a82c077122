"""Something that recurs in a script, and so could be its steps."""

import bisect
import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from corewise.steps.cycles import Stretch
from corewise.worker.script.lines import Tally, counters

# The process id of what was seen from outside, in the command's output.
OUTSIDE = 0
# Enough to tell a counter from a number that stands still.
LINES_TO_JUDGE = 200
# An epoch's number moves in few of the lines, and the steps' counter in nearly all. A bar may be
# drawn twice for a step.
LEAST_MOVING_SHARE = 0.4


@dataclass
class StepSource:
    kind: str
    key: str
    pid: int
    counts: list[int] = field(default_factory=list)
    """The steps so far at each sight of it, from 1."""
    times: list[float] = field(default_factory=list)
    first: dict[str, Any] = field(default_factory=dict)
    """The hook's first event, and its last."""
    last: dict[str, Any] = field(default_factory=dict)
    counter: int | None = None

    def add(self, count: int, at: float) -> None:
        self.counts.append(count)
        self.times.append(at)

    @property
    def about(self) -> dict[str, Any]:
        return dict(self.first.get("about", {}))

    @property
    def span_s(self) -> float:
        return self.times[-1] - self.times[0]

    @property
    def stride(self) -> int:
        """The hook sees every step, though it reports quick ones several at a time."""
        if self.kind not in ("progress", "line", "bar") or len(self.counts) < 2:
            return 1
        return statistics.median_low(stretch.steps for stretch in self.stretches())

    def stretches(self, start: int = 0) -> list[Stretch]:
        sights = zip(self.counts[start:], self.times[start:], strict=True)
        return [
            Stretch(count - earlier_count, at - earlier)
            for (earlier_count, earlier), (count, at) in itertools.pairwise(sights)
        ]

    def time_at(self, count: float) -> float:
        return between(count, self.counts, self.times)

    def count_at(self, moment: float) -> float:
        return between(moment, self.times, self.counts)


def between(x: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    after = bisect.bisect_left(xs, x)
    if after in (0, len(xs)):
        return ys[min(after, len(xs) - 1)]
    share = (x - xs[after - 1]) / (xs[after] - xs[after - 1])
    return ys[after - 1] + share * (ys[after] - ys[after - 1])


class LineSource:
    """Lines of one sort, read by the counter that moves most often, if they have one."""

    def __init__(self, kind: str, key: str, pid: int) -> None:
        self.lines: list[tuple[str, float]] = []
        self.source = StepSource(kind, key, pid)
        self.tally, self.read = Tally(None), 0

    def as_source(self) -> StepSource:
        if self.read < LINES_TO_JUDGE:
            counter = _moving_counter([line for line, _ in self.lines[:LINES_TO_JUDGE]])
            self.source = StepSource(self.source.kind, self.source.key, self.source.pid)
            self.source.counter, self.tally, self.read = counter, Tally(counter), 0
        for line, at in self.lines[self.read :]:
            if advance := self.tally.advance(line):
                self.source.add(sum(self.source.counts[-1:]) + advance, at)
        self.read = len(self.lines)
        return self.source


def _moving_counter(lines: Sequence[str]) -> int | None:
    rises: dict[int, int] = {}
    for before, after in itertools.pairwise(map(counters, lines)):
        for at, (old, new) in enumerate(zip(before, after, strict=False)):
            rises[at] = rises.get(at, 0) + (new.value > old.value)
    best = max(rises, key=rises.__getitem__, default=None)
    if best is None or rises[best] < LEAST_MOVING_SHARE * (len(lines) - 1):
        return None
    return best
