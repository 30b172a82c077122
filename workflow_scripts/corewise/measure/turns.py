"""The order of turns within a round."""

import math
from collections.abc import Callable, Sequence

from corewise.measure.pace import Pace, first_side, is_enough
from corewise.measure.run import Run
from corewise.records.errors import RefusalError
from corewise.records.rounds import Turn
from corewise.worker import cores

# Sides whose busy cores differ by this many do not feel the same cores' speed.
UNLIKE_FROM_CORES = 0.5


def _raise(side: Run, error: RefusalError) -> None:
    raise error


def alternate(
    sides: Sequence[Run],
    pace: Pace,
    round_number: int,
    stays: Callable[[Run], bool] = lambda _: True,
    refused: Callable[[Run, RefusalError], None] = _raise,
) -> None:
    """The sides take turns, forwards and backwards, until each has been timed for long enough.

    Two go ABBA. The first is the baseline. After each pass, those go on of which `stays` is true.
    Sides with one worker follow each other from core to core. Beside a side that uses more cores
    they move on at each pass, so that they too meet every core's speed.
    """
    baseline, playing = sides[0], list(sides)
    # Turns of equal length meet equal noise, so the baseline matches the quickest of the others.
    quickest_s = min(side.least_turn_s for side in sides[1:])
    turn_s = max(pace.turn_s, baseline.least_turn_s, quickest_s)
    timed_s = dict.fromkeys(sides, 0.0)
    last: dict[Run, Turn] = {}
    # A turn that starts anew is too dear to be mirrored, and its writes may be real.
    mirrored = all(side.held for side in sides)
    planned = 2 * math.ceil(pace.seconds / turn_s / 2)
    passes = number = 0
    core = baseline.core
    while baseline in playing and len(playing) > 1:
        if _is_over(pace, passes, [timed_s[side] for side in playing], mirrored):
            return
        for side in playing[::-1] if first_side(round_number, passes) else playing[:]:
            number += 1
            least_s = turn_s if passes < planned else pace.overtime_share * turn_s
            length_s = max(least_s, _stretched(turn_s, pace.seconds - timed_s[side], passes))
            if side.core is not None and core is not None:
                side.core = core
            try:
                last[side] = side.advance(number, length_s)
                timed_s[side] += last[side].wall_s
                core = core if side.core is None else side.core
            except RefusalError as error:
                refused(side, error)
                playing.remove(side)
                if side is baseline or len(playing) == 1:
                    return
        passes += 1
        if core is not None and _spread_differently({side: last[side] for side in playing}):
            core = cores.after(core)
        playing = list(filter(stays, playing))


def _spread_differently(last: dict[Run, Turn]) -> bool:
    busy = [turn.cpu_s / turn.wall_s for turn in last.values()]
    has_workers = any(side.core is None for side in last)
    return has_workers or max(busy) - min(busy) >= UNLIKE_FROM_CORES


def _is_over(pace: Pace, passes: int, timed_s: Sequence[float], mirrored: bool) -> bool:
    if pace.window:
        return passes >= (pace.window.turns if mirrored else 1)
    return is_enough(passes, timed_s, pace.seconds, mirrored)


def _stretched(turn_s: float, missing_s: float, pairs: int) -> float:
    """Aim a little past the goal, or falling a hair short would cost two more pairs."""
    left = max(1, math.ceil(missing_s / turn_s - 0.5))
    left += (pairs + left) % 2
    return min(1.5 * turn_s, 1.08 * missing_s / left)


def alone(side: Run, pace: Pace, first_number: int) -> int:
    """Time one side with no other beside it; returns the next turn's number."""
    timed_s, passes = 0.0, 0
    while not _is_over(pace, passes, [timed_s], mirrored=bool(pace.window and side.held)):
        timed_s += side.advance(first_number + passes, pace.turn_s).wall_s
        passes += 1
    return first_number + passes
