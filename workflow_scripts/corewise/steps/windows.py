"""The steps that are timed, and how runs that the clock stopped are cut to the same. It is pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from corewise.records.steps import Cycle
from corewise.steps import cycles
from corewise.steps.sources import StepSource
from corewise.steps.step_finder import SILENT_GAPS, cold_sights

# A bar or a counter is seen only now and then, so a cycle's ends are known to about this share.
CYCLE_SLACK = 1.1
# A shorter silence may be a hiccup of the machine's.
SILENT_S = 0.5


@dataclass(frozen=True)
class Window:
    first: int
    """The step at whose end the clock starts."""
    last: int
    cycle: Cycle | None = None
    """It is in the window a whole number of times; or, if it has 0 steps, left out."""
    turns: int = 1
    multiple: int = 1
    """Each turn holds a whole number of so many steps."""

    @property
    def steps(self) -> int:
        return self.last - self.first

    def in_turns(self, about: float, multiple: int) -> "Window":
        """An even number of them, or one where the steps do not reach for two."""
        most = self.steps // multiple
        turns = min(2 * max(1, round(about / 2)), most - most % 2 or 1)
        return replace(self, turns=turns, multiple=multiple)

    def end_of(self, turn: int, copies: int = 1, multiple: int = 1) -> int:
        """The steps that are done after so many turns, where each of some copies has a cycle."""
        steps, multiple = self.steps * copies, max(multiple, self.multiple)
        if turn >= self.turns:
            return steps
        return multiple * round(steps * turn / self.turns / multiple)

    def seconds(self, source: StepSource) -> float:
        return source.time_at(self.last) - source.time_at(self.first)


class Span(NamedTuple):
    """By the monotonic clock."""

    began: float
    ended: float
    has_cycle: bool = False


def whole_steps(source: StepSource, now: float | None) -> Span:
    """The warm steps of one run, in whole cycles. `now` is None if it has ended."""
    gap_s = source.span_s / (len(source.times) - 1)
    if now is not None and now - source.times[-1] > max(SILENT_S, SILENT_GAPS * gap_s):
        return Span(source.times[0], now, has_cycle=True)  # it is in a pause
    window = common_window([source])
    if window.cycle and window.cycle.steps:
        return Span(source.time_at(window.first), source.time_at(window.last), has_cycle=True)
    began = max(source.time_at(window.first), source.times[cold_sights(source)])
    return Span(began, source.times[-1])


def common_window(sources: Sequence[StepSource]) -> Window:
    """A run begins with a cycle's beginning, so one that ends with a pause holds whole cycles."""
    last = min(source.counts[-1] for source in sources)
    paused = [(source, cycles.pauses(source.stretches())) for source in sources]
    source, pauses = max(paused, key=lambda found: sum(found[1].values()))
    ends = sorted(source.counts[at + 1] for at in pauses)
    if not ends:
        return Window(1, last)
    pause_s = sum(pauses.values()) / len(pauses)
    period = ends[0] - 1 if len(ends) == 1 else (ends[-1] - ends[0]) // (len(ends) - 1)
    cycle_s = source.time_at(ends[0]) - source.time_at(ends[0] - period)
    cycle = Cycle(period, pause_s, min(1.0, pause_s / cycle_s))
    if len(ends) == 1 and source.counts[-1] - ends[0] > CYCLE_SLACK * period:
        return Window(ends[0] if ends[0] < last else 1, last)  # it was part of the start-up
    if cycle.share < cycles.LEAST_SHARE:
        return Window(1, last)
    inside = [end for end in ends if end <= last]
    if not inside:
        return Window(1, max(2, min(last, ends[0] - source.stride)), replace(cycle, steps=0))
    whole = (inside[-1] - 1) // period * period
    return Window(inside[-1] - whole if whole else 1, inside[-1], cycle)
