"""What a cause's rule returns: the figures that show it, and their words."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from corewise.analyse.facts import Facts
from corewise.analyse.probes import if_faster
from corewise.analyse.study import Outcome
from corewise.profile.time_use import Part
from corewise.records.cells import Cell
from corewise.records.inspection import Frame

# True confirms, False refutes, and None is "cannot tell".
Judge = Callable[[Outcome], bool | None]
# A few hundred samples cannot tell a smaller rest from none, so no ceiling is above 50.
MOST_LOST = 0.98
# A ceiling allows for the sampling error of so many.
USUAL_SAMPLES = 250
# Waste also slows the rest, whose caches go cold and whose threads fall asleep, by up to this
# share. An experiment has that in it already, and may be off by the second share.
KNOCK_ON, EXPERIMENTS_ERROR = 0.35, 0.15
# Removing less gains under 1.2×, which is seldom worth an edit.
LEAST_WASTE = 0.15
# From here, idle cores and spinning threads are only what the waste looks like from outside.
MAIN_WASTE = 0.4

COUNTERS = {
    "queued": "the wait for a CPU",
    "faults_per_s": "page faults",
    "throttled": "throttling",
    "foreign": "other programs' use of the CPUs",
    "gil_waiters": "who waits for the GIL",
}


SPEED_TEST = "with {change} it ran {ratio} as fast"


SLEEP_TEST = "with idle threads put to sleep, {busy:.2f} cores were busy, at {ratio} the speed"


class Wording(NamedTuple):
    headline: str
    """For someone who has never heard of OpenMP."""
    evidence: str
    remedy: str
    test: str = SPEED_TEST


def either(counters: Sequence[str]) -> str:
    return " or ".join(COUNTERS[name] for name in counters)


class Evidence(ABC):
    """Each cause has frozen dataclasses of this kind, with the figures that show it."""

    @abstractmethod
    def wording(self) -> Wording: ...


@dataclass(frozen=True)
class Suspicion:
    evidence: Evidence
    lost: float
    """The share of the cores, or of the time, that goes to it."""
    ceiling: float | None = None
    """The most that removing it could gain; None if that cannot be told."""
    is_footnote: bool = False
    """Unless a probe confirms it, it is too small to be why the work is slow."""
    place: Frame | None = None
    """The user's line to change."""
    covers: Collection[tuple[str, int]] = ()
    """The user's lines whose time it accounts for."""
    is_last_resort: bool = False
    """It is dropped if another cause covers its place."""
    probe: Cell | None = None
    """Today's run without this cause."""
    judge: Judge = if_faster
    explains: tuple[str, ...] = ()
    """The causes that would only be its symptoms, and are dropped."""
    seen_directly: bool = False
    """The counters prove that it happens; a probe only shows whether removing it helps."""
    is_timed: bool = False
    """Its share was measured in the work's own stacks or operators."""
    is_waste: bool = False
    """It is work that need not be done, so it goes before a cause that would save as much."""
    is_of_whole_job: bool = False
    """Its share is of the whole job. That of the others is of the steps that were watched."""
    may_be_harmless: bool = False
    """It is only a footnote if removing it gains little."""


def ceiling_of(lost: float) -> float:
    return 1 / (1 - min(MOST_LOST, max(0.0, lost)))


def loader_ceiling(facts: Facts, share: float) -> float:
    """Workers that fill the cores slow the model as well, which only a replayed batch shows."""
    return max(ceiling_of(share), min(ceiling_of(1.0), facts.replay_gain or 1.0))


def in_whole_job(evidence: Evidence, share: float, place: Frame | None) -> Suspicion | None:
    """Time that the rehearsal has found, wherever in the job it lies."""
    found = waste(evidence, share, place)
    return found and replace(found, is_of_whole_job=True, explains=())


def waste(
    evidence: Evidence,
    lost: float,
    place: Frame | None,
    part: Part | None = None,
    explains: tuple[str, ...] = (),
    is_net: bool = False,
) -> Suspicion | None:
    """Time that goes to something needless, if it is enough to mention. `part` is that time.

    `is_net` says that `lost` is what the fix would save, as an experiment or a count has shown.
    """
    if lost < LEAST_WASTE:
        return None
    symptoms = ("small_ops", "spin_wait") if lost >= MAIN_WASTE else ()
    most = lost + math.sqrt(max(0.0, lost * (1 - lost)) / USUAL_SAMPLES)
    return Suspicion(
        evidence,
        lost,
        ceiling_of(most + (EXPERIMENTS_ERROR if is_net else KNOCK_ON) * lost * (1 - most)),
        place=place,
        covers={line.frame.key for line in part.lines} if part else (),
        explains=(*explains, *symptoms),
        seen_directly=True,
        is_timed=True,
        is_waste=True,
    )
