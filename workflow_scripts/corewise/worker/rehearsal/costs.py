"""From the iterations that ran to the cost of a whole loop. It is pure."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace

from corewise.records.rehearsal import JobPart

# By their keys.
Parts = dict[str, JobPart]

# Noise puts so many stretches in rising order once in 720 tries.
STRETCHES = 6
LEAST_IN_A_STRETCH = 4
# A core's own speed seldom moves by this much within seconds, and steadily.
GROWTH_FROM = 1.5


def added(every: Iterable[Parts], times: float = 1.0) -> Parts:
    total: Parts = {}
    for parts in every:
        for key, part in parts.items():
            before = total.get(key, replace(part, count=0, seconds=0))
            total[key] = replace(
                before,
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
        if paces == sorted(paces) and paces[-1] >= GROWTH_FROM * paces[0]:
            slope = (paces[-1] - paces[0]) / ((STRETCHES - 1) * size)
            return skipped * (paces[-1] + slope * (size + skipped) / 2), True
    return skipped * statistics.fmean(seconds[len(seconds) // 2 :]), False


def may_grow(seconds: Sequence[float]) -> bool:
    """Whether it is worth running on to find out."""
    third = len(seconds) // 3
    if third < LEAST_IN_A_STRETCH:
        return False
    early, late = statistics.median(seconds[:third]), statistics.median(seconds[-third:])
    return late >= math.sqrt(GROWTH_FROM) * early
