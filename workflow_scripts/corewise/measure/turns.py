"""The order of turns within a round."""

import math
from collections.abc import Sequence

from corewise.measure.pace import Pace, first_side, is_enough
from corewise.measure.target import Side


def alternate(sides: Sequence[Side], pace: Pace, round_number: int) -> None:
    """Baseline and cell take turns in ABBA order until each has been timed for long enough."""
    # Turns of equal length meet equal noise, so the quicker side matches the slower one.
    turn_s = max(pace.turn_s, *(side.least_turn_s for side in sides))
    timed_s, pairs = [0.0, 0.0], 0
    mirrored = all(side.mirrored for side in sides)
    while not is_enough(pairs, timed_s, pace.seconds, mirrored):
        first = first_side(round_number, pairs)
        for place, side in enumerate((first, 1 - first)):
            length_s = _stretched(turn_s, pace.seconds - timed_s[side], pairs)
            timed_s[side] += sides[side].take_turn(2 * pairs + place + 1, length_s).wall_s
        pairs += 1


def _stretched(turn_s: float, missing_s: float, pairs: int) -> float:
    """Aim a little past the goal, or falling a hair short would cost two more pairs."""
    left = max(1, math.ceil(missing_s / turn_s - 0.5))
    left += (pairs + left) % 2
    return min(1.5 * turn_s, max(turn_s, 1.08 * missing_s / left))


def alone(side: Side, pace: Pace, first_number: int) -> int:
    """Time one side with no other beside it; returns the next turn's number."""
    timed_s, number = 0.0, first_number
    while timed_s < pace.seconds:
        timed_s += side.take_turn(number, pace.turn_s).wall_s
        number += 1
    return number
