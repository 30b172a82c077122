"""How far a cell's output is from its baseline's."""

import math

from corewise.records.rounds import UNLIKE
from corewise.worker.values import Output


def compare(baseline: Output | None, cell: Output | None) -> float | None:
    """None if there was nothing to compare."""
    if baseline is None or cell is None or not (baseline.numbers or cell.numbers):
        return None
    if (baseline.shapes, baseline.not_finite) != (cell.shapes, cell.not_finite):
        return UNLIKE
    return output_error(baseline.numbers, cell.numbers)


def output_error(baseline: list[float] | None, cell: list[float] | None) -> float | None:
    """The relative L2 difference."""
    if baseline is None or cell is None:
        return None
    if len(baseline) != len(cell) or all(map(math.isnan, cell)):
        return UNLIKE
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(baseline, cell, strict=True)
        if math.isfinite(ours) or str(ours) != str(theirs)
    ]
    difference = math.hypot(*(ours - theirs for ours, theirs in pairs))
    error = difference / (math.hypot(*(ours for ours, _ in pairs)) or 1.0)
    return min(error, UNLIKE) if math.isfinite(error) else UNLIKE
