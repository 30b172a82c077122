"""We cannot tell."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.intervals import Estimate
from corewise.analyse.suspicion import Evidence, Suspicion


@dataclass(frozen=True)
class Unexplained(Evidence):
    busy: float
    usable: float
    speedup: Estimate | None
    hidden: tuple[str, ...]
    """The fields of `Facts` that could not be read."""
    has_stacks: bool


@dataclass(frozen=True)
class OnGpu(Evidence):
    pass


@dataclass(frozen=True)
class NotMeasured(Evidence):
    pass


@dataclass(frozen=True)
class NotTheWork(Evidence):
    """The runs that were watched did less than the first one."""


@dataclass(frozen=True)
class TooShort(Evidence):
    """It was over before enough of it had been seen."""


def suspect(facts: Facts) -> Suspicion:
    if facts.uses_gpu:
        return Suspicion(OnGpu(), lost=0.0)
    hidden = list(facts.unread)
    if facts.gil_waiters is None and "python" in facts.libraries:
        hidden.append("gil_waiters")
    speedup = None if facts.speedup is None or facts.speedup.is_useless else facts.speedup
    has_stacks = bool(facts.time.whole.moments)
    evidence = Unexplained(facts.busy, facts.machine.usable, speedup, tuple(hidden), has_stacks)
    return Suspicion(evidence, lost=0.0)
