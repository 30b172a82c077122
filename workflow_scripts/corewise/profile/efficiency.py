"""How near a job's arithmetic comes to what this machine can do. It is pure."""

import re
from dataclasses import dataclass

from corewise.records.inspection import Inspection, Operator

KINDS = {
    "conv": "Convolutions",
    "attention": "Attention and matrix products",
    "rnn": "Recurrent layers",
}
# From this share of the measured peak on, nothing about their shapes needs explaining.
NEAR_THE_PEAK = 0.5
# Waking the threads and packing the matrices take some microseconds.
SMALL_OPERATION_S = 50e-6


@dataclass(frozen=True)
class Efficiency:
    of_the_job: float
    """Its arithmetic in each second, over the peak of all the cores that it may use."""
    share: float
    """Of the time, in the operators whose arithmetic is counted."""
    of_those: float
    """Their own, over the peak of the threads that it has."""
    peak_flops: float
    heaviest: Operator
    is_bound_by_memory: bool

    @classmethod
    def of(cls, found: Inspection, cores: float) -> "Efficiency | None":
        heavy, peak = [one for one in found.operators if one.flops], found.peak
        if not (heavy and peak):
            return None
        share = min(1.0, sum(one.share for one in heavy))
        reached = sum(one.share * one.flops / one.each_s for one in heavy) / peak.flops
        top = max(heavy, key=lambda one: one.share)
        is_bound = top.bytes / top.each_s >= NEAR_THE_PEAK * peak.bytes_per_s
        of_all = reached * min(1.0, peak.threads / cores)
        return cls(min(1.0, of_all), share, min(1.0, reached / share), peak.flops, top, is_bound)

    @property
    def sentence(self) -> str:
        name = next(
            (KINDS[kind] for kind in KINDS if kind in self.heaviest.name), "Matrix products"
        )
        said = (
            f"{name} take {self.share:.0%} of the time, at {self.of_those:.0%} of this CPU's "
            f"measured peak of {self.peak_flops / 1e9:,.0f} GFLOP/s"
        )
        return f"{said}{self._reason()}."

    def _reason(self) -> str:
        if self.of_those >= NEAR_THE_PEAK:
            return ""
        if re.search(r"(^|, )1×\d+, ", self.heaviest.shapes):
            return ", because they have one row"
        if self.heaviest.each_s < SMALL_OPERATION_S:
            return ", because each is too small to fill the cores"
        return ", because they wait for memory" if self.is_bound_by_memory else ""
