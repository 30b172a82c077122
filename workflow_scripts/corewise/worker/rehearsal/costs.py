"""From the iterations that ran to the cost of a whole loop. It is pure."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace

from corewise.records.rehearsal import JobPart

# By their keys.
Parts = dict[str, JobPart]

# A growing cost rises from most of so many stretches to the next, where a change in the machine's
# speed makes one step.
STRETCHES = 12
RISING_SHARE = 0.75
LEAST_IN_A_STRETCH = 2
# A core's own speed seldom moves by this much within seconds, and steadily.
GROWTH_FROM = 1.5
# Slow iterations of the same work are closer together than this.
UNEVEN_FROM = 1.25


def added(every: Iterable[Parts], times: float = 1.0) -> Parts:
    total: Parts = {}
    for parts in every:
        for key, part in parts.items():
            before = total.get(key, replace(part, count=0, seconds=0))
            total[key] = replace(
                part,
                count=before.count + times * part.count,
                seconds=before.seconds + times * part.seconds,
                grows=before.grows or part.grows,
            )
    return total


def like_the_later(samples: Sequence[Parts], count: float) -> Parts:
    """So many more. The first ones fill caches and use up what a loader had fetched ahead."""
    later = samples[len(samples) // 2 :]
    return added(later, count / len(later)) if later else {}


def skipped_seconds(seconds: Sequence[float], skipped: int) -> tuple[float, bool]:
    """What so many more iterations would take, and whether each takes longer than the last."""
    size = len(seconds) // STRETCHES
    if size >= LEAST_IN_A_STRETCH:
        ends = range(len(seconds) - (STRETCHES - 1) * size, len(seconds) + 1, size)
        paces = [statistics.median(seconds[end - size : end]) for end in ends]
        rises = [paces[at + 1] - paces[at] for at in range(STRETCHES - 1)]
        rise = statistics.median(rises)
        is_steady = sum(one > 0 for one in rises) >= RISING_SHARE * len(rises)
        if is_steady and paces[0] + len(rises) * rise >= GROWTH_FROM * paces[0]:
            return skipped * (paces[-1] + rise / size * (size + skipped) / 2), True
    return skipped * statistics.fmean(_warm(seconds)), False


def is_uneven(seconds: Sequence[float]) -> bool:
    """Whether its iterations differ too much for a few to stand for all."""
    return len(seconds) < 2 or max(seconds[1:]) > UNEVEN_FROM * min(seconds[1:])


def _warm(seconds: Sequence[float]) -> Sequence[float]:
    """The later half; or of a few slow iterations, all but the first."""
    return seconds[len(seconds) // 2 if len(seconds) > STRETCHES else 1 :] or seconds


def may_grow(seconds: Sequence[float]) -> bool:
    """Whether it is worth running on to find out."""
    third = len(seconds) // 3
    if not third:
        return False
    early, late = statistics.median(seconds[:third]), statistics.median(seconds[-third:])
    return late >= math.sqrt(GROWTH_FROM) * early
