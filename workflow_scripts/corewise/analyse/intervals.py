"""Estimates from rounds. Turns within a launch share its luck, so they never make an interval."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtrit

CONFIDENCE = 0.95
# Rounds that stop once their interval is narrow often stop on a spread that is small by chance. At
# this level, and with the looks in records/orders.py, 95% still hold the truth whatever the noise.
CONFIDENCE_WITH_LOOKS = 0.975
# A comparison stops as soon as its interval leaves 1, so each look is another chance to be wrong.
CONFIDENCE_FOR_VERDICTS = 0.995
# A launch of a CNN in about eight takes twice the page faults. So a comparison leaves out this
# share of its rounds at each end. Simulated, that finds 5% in 86% of tries, and the mean in 55%.
TRIMMED_SHARE = 0.125
# With its ends this far from its middle, an interval is too wide to rest a statement on.
USELESS_FROM = 1.5
# One round in eight that is 25% off moves the mean by 2.8%, and chance adds a little. Twelve
# rounds have mostly met one. Simulated, intervals then hold the truth 93% of the time or more.
UNSEEN_SKEW = 0.036
SKEW_SEEN_BY = 12


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, ratios: Sequence[float], has_looks: bool = False) -> "Estimate":
        """The geometric mean, with Student's t on the logarithms; one round gives no interval."""
        logs = [math.log(ratio) for ratio in ratios]
        mean = statistics.fmean(logs)
        if len(logs) < 2:
            return cls(math.exp(mean))
        confidence = CONFIDENCE_WITH_LOOKS if has_looks else CONFIDENCE
        error = statistics.stdev(logs) / math.sqrt(len(logs))
        return cls._around(mean, error, len(logs), confidence)

    @classmethod
    def for_gain(cls, ratios: Sequence[float], has_looks: bool) -> "Estimate":
        """Wider by what a rare disturbed round would add, which a few rounds may not have met."""
        factor = math.exp(UNSEEN_SKEW * min(1.0, math.sqrt(SKEW_SEEN_BY / len(ratios))))
        return cls.of(ratios, has_looks).times(cls(1.0, 1 / factor, factor))

    @classmethod
    def for_verdict(cls, ratios: Sequence[float], has_looks: bool) -> "Estimate":
        """The trimmed mean of the logarithms, with Yuen's standard error."""
        logs = sorted(map(math.log, ratios))
        cut = int(TRIMMED_SHARE * len(logs))
        kept = logs[cut : len(logs) - cut]
        mean = statistics.fmean(kept)
        if len(kept) < 2:
            return cls(math.exp(mean))
        winsorised = [min(max(one, kept[0]), kept[-1]) for one in logs]
        squares = statistics.pvariance(winsorised) * len(logs)
        error = math.sqrt(squares / len(kept) / (len(kept) - 1))
        confidence = CONFIDENCE_FOR_VERDICTS if has_looks else CONFIDENCE
        return cls._around(mean, error, len(kept), confidence)

    @classmethod
    def _around(cls, mean: float, error: float, count: int, confidence: float) -> "Estimate":
        half = error * float(stdtrit(count - 1, (1 + confidence) / 2))
        return cls(math.exp(mean), math.exp(mean - half), math.exp(mean + half))

    def above(self, bound: float) -> bool:
        return self.low is not None and self.low > bound

    def below(self, bound: float) -> bool:
        return self.high is not None and self.high < bound

    def is_within(self, margin: float) -> bool:
        """Whether its ends are at most this share from its value."""
        return self.below((1 + margin) * self.value)

    @property
    def is_useless(self) -> bool:
        return self.high is not None and self.high > USELESS_FROM * self.value

    def times(self, other: "Estimate") -> "Estimate":
        value = self.value * other.value
        if self.high is None or other.high is None:
            return Estimate(value)
        factor = math.exp(math.hypot(self.half_width, other.half_width))
        return Estimate(value, value / factor, value * factor)

    def over(self, other: "Estimate") -> "Estimate":
        low, high = other.high and 1 / other.high, other.low and 1 / other.low
        return self.times(Estimate(1 / other.value, low, high))

    def scaled(self, factor: float) -> "Estimate":
        return self.times(Estimate(factor, factor, factor))

    def beats(self, other: "Estimate") -> bool:
        """Whether the difference between two independent estimates stands out from their noise."""
        if self.high is None or other.high is None:
            return False
        return math.log(self.value / other.value) > math.hypot(self.half_width, other.half_width)

    @property
    def half_width(self) -> float:
        return math.log((self.high or self.value) / self.value)

    def printed_bounds(self) -> tuple[str, str]:
        """Rounded outwards, so that printing never makes an interval narrower."""
        low, high = (100 * (bound or self.value) for bound in (self.low, self.high))
        return f"{math.floor(low) / 100:.2f}", f"{math.ceil(high) / 100:.2f}"

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{self.value:.2f}× (one round)"
        return "{:.2f}× ({}–{})".format(self.value, *self.printed_bounds())


# A cell against itself.
EXACTLY_ONE = Estimate(1.0, 1.0, 1.0)
