"""Finds the pauses among steps, and the cycle that they make. It is pure."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from corewise.records.steps import Cycle

# A pause makes its stretch this many times as long as its neighbours'. A shared core's own speed
# swings by a factor of two.
PAUSE_FACTOR = 2.5
NEIGHBOURS = 5
# A full garbage collection beside torch, or a hiccup of the machine's, stays under this.
LEAST_PAUSE_S = 0.25
# With less of the time, it cannot move a figure by more than the noise does.
LEAST_SHARE = 0.05
# Beside the longest pauses, those of less than this part of their length are another matter.
ALIKE = 0.4
# A pause that belongs to a cycle is back by this multiple of the time that it first took to end.
BACK_WITHIN = 2.3
# A loader's workers deliver in bursts; a longer cycle than this many of those is the work's own.
BURSTS = 2


class Stretch(NamedTuple):
    """Steps that were timed together. Each stretch begins where the last one ended."""

    steps: int
    seconds: float


def pauses(stretches: Sequence[Stretch]) -> dict[int, float]:
    """The seconds of each pause, by the index of its stretch. Slow ones in a row are one pause."""
    paces = [stretch.seconds / stretch.steps for stretch in stretches]
    found: dict[int, float] = {}
    for at, stretch in enumerate(stretches):
        if stretch.seconds > ALIKE * LEAST_PAUSE_S:
            around = [*paces[max(0, at - NEIGHBOURS) : at], *paces[at + 1 : at + 1 + NEIGHBOURS]]
            usual_s = stretch.steps * statistics.median_high(around or paces)
            if stretch.seconds > max(PAUSE_FACTOR * usual_s, usual_s + ALIKE * LEAST_PAUSE_S):
                found[at] = stretch.seconds - usual_s + found.pop(at - 1, 0.0)
    longest_s = max(found.values(), default=0)
    if longest_s < LEAST_PAUSE_S:  # asked of the longest only, or some of a kind would be missed
        return {}
    return {at: seconds for at, seconds in found.items() if seconds >= ALIKE * longest_s}


def first_pause(stretches: Sequence[Stretch]) -> tuple[int, int]:
    """The indices of its first and its last stretch."""
    last, pause_s = min(pauses(stretches).items())
    first = last
    while first and seconds_in(stretches[first : last + 1]) < pause_s:
        first -= 1
    return first, last


def find_cycle(stretches: Sequence[Stretch], stride: int = 1) -> Cycle | None:
    """One pause that may yet come back gives a cycle of 0 steps."""
    found = pauses(stretches)
    if not found:
        return None
    first, last, pause_s = min(found), max(found), statistics.fmean(found.values())
    if first == last:
        steps, cycle_s = 0, seconds_in(stretches[: first + 1])
        if seconds_in(stretches) >= BACK_WITHIN * cycle_s:
            return None
    else:
        # At its longest, as each pause lies somewhere in its stretch: fewer steps might hold none.
        span = sum(stretch.steps for stretch in stretches[first : last + 1])
        steps = math.ceil(max(1, span - stride) / (len(found) - 1))
        cycle_s = seconds_in(stretches[first + 1 : last + 1]) / (len(found) - 1)
    share = min(1.0, pause_s / cycle_s)
    return Cycle(steps, pause_s, share) if share >= LEAST_SHARE else None


def is_bursts(cycle: Cycle, loader_workers: int) -> bool:
    return 0 < cycle.steps <= BURSTS * loader_workers


def seconds_in(stretches: Sequence[Stretch]) -> float:
    return sum(stretch.seconds for stretch in stretches)


def step_seconds(stretches: Sequence[Stretch]) -> float:
    """The mean, without the pauses."""
    busy_s = seconds_in(stretches) - sum(pauses(stretches).values())
    return busy_s / sum(stretch.steps for stretch in stretches)
