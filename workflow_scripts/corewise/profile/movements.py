"""What takes more or less time in one piece of work than in another, by their inspections."""

from collections.abc import Callable
from dataclasses import dataclass

from corewise.profile.time_use import TimeUse

# Two launches of one script differed by up to 15% of a step in a phase, and by up to 1.9 times.
# So a move counts if it is this share of a step,
LARGE_MOVE = 0.25
# or this smaller share, which is a dozen samples, in something that changed by this factor.
LEAST_MOVE = 0.05
LEAST_FACTOR = 3.0
MOST_OF_A_KIND = 3
Shares = dict[str, float]


@dataclass(frozen=True)
class Movement:
    kind: str
    """`phase`, `line` or `operator`."""
    name: str
    share_before: float
    share_after: float
    before_s: float
    """For as many items as one step has now."""
    after_s: float


def movements(before: TimeUse, after: TimeUse, before_s: float, after_s: float) -> list[Movement]:
    """The seconds are those of the same items, from the timed rounds."""
    kinds: dict[str, Callable[[TimeUse], Shares]] = {
        "phase": lambda time: time.phases or {},
        "line": _lines,
        "operator": _operators,
    }
    found = []
    for kind, shares_of in kinds.items():
        old, new = shares_of(before), shares_of(after)
        if not (old and new):
            continue
        pairs = {name: (old.get(name, 0.0), new.get(name, 0.0)) for name in {**old, **new}}
        every = [
            Movement(kind, name, a, b, a * before_s, b * after_s) for name, (a, b) in pairs.items()
        ]
        moved = [one for one in every if _stands_out(one, max(before_s, after_s))]
        found += sorted(moved, key=_size, reverse=True)[:MOST_OF_A_KIND]
    return found


def _stands_out(movement: Movement, step_s: float) -> bool:
    less_s, more_s = sorted([movement.before_s, movement.after_s])
    least = LEAST_MOVE if more_s >= LEAST_FACTOR * less_s else LARGE_MOVE
    return _size(movement) >= least * step_s


def _size(movement: Movement) -> float:
    return abs(movement.after_s - movement.before_s)


def _lines(time: TimeUse) -> Shares:
    """By their text, since an edit moves the numbers of the lines below it."""
    return _summed([(one.frame.text, one.share) for one in time.whole.lines if one.frame.text])


def _operators(time: TimeUse) -> Shares:
    operators = time.inspection.operators
    return _summed([(one.within.removeprefix("aten::"), one.share) for one in operators])


def _summed(pairs: list[tuple[str, float]]) -> Shares:
    sums: Shares = {}
    for name, share in pairs:
        sums[name] = sums.get(name, 0.0) + share
    return sums
