"""Faster, slower, the same or undecided: one piece of work against another."""

from corewise.analyse.intervals import Estimate
from corewise.records.work import USUAL_MARGIN, Work

UNDECIDED = "undecided"


def margin_of(work: Work) -> float:
    return work.margin or USUAL_MARGIN


def verdict(ratio: Estimate, margin: float) -> str:
    """The first that holds. One always does, once the interval is within half of the margin."""
    if ratio.above(1):
        return "faster"
    if ratio.below(1):
        return "slower"
    if ratio.above(1 / (1 + margin)) and ratio.below(1 + margin):
        return "same"
    return UNDECIDED
