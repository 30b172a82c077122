"""Where a cell's cores go, and how a mode scales."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy
from scipy.optimize import nnls

from corewise.analyse.study import Outcome

# Two coefficients, and a point to spare so that a bad fit can show.
LEAST_COUNTS = 3


@dataclass(frozen=True)
class CoreSplit:
    """The usable cores, shared out. The parts add up to them."""

    useful: float
    overhead: float
    queued: float
    idle: float


def split_cores(outcome: Outcome, usable: float) -> CoreSplit:
    """Useful is what the same rate of work costs the serial run; the rest of busy is overhead."""
    busy = min(outcome.own.cores_busy, usable)
    useful = min(busy, outcome.baseline.cores_busy * outcome.ratio.value)
    queued = min(outcome.own.cores_queued or 0.0, usable - busy)
    return CoreSplit(useful, busy - useful, queued, usable - busy - queued)


@dataclass(frozen=True)
class Scaling:
    """Amdahl's law with a term for contention (Gunther's universal scalability law)."""

    serial: float
    contention: float
    up_to: int
    """The largest count that was fitted; the curve says nothing beyond it."""
    worst_miss: float

    def speedup(self, count: float) -> float:
        return count / (1 + self.serial * (count - 1) + self.contention * count * (count - 1))


def fit_scaling(speedups: Mapping[int, float], usable: float) -> Scaling | None:
    """Counts above the usable cores measure the machine's limit and not the work's."""
    points = {count: value for count, value in speedups.items() if 1 < count <= usable}
    if len(points) < LEAST_COUNTS:
        return None
    counts, values = numpy.array(list(points), float), numpy.array(list(points.values()))
    weights = values / counts  # so that every point counts by its relative error
    terms = numpy.column_stack([counts - 1, counts * (counts - 1)]) * weights[:, None]
    serial, contention = map(float, nnls(terms, (counts / values - 1) * weights)[0])
    curve = Scaling(serial, contention, max(points), 0.0)
    miss = max(abs(curve.speedup(count) / value - 1) for count, value in points.items())
    return Scaling(serial, contention, max(points), miss)
