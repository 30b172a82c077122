"""What a rule returns, and the usual way to judge a probe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from corewise.analyse.facts import Facts
from corewise.analyse.study import Outcome
from corewise.plan.cells import Cell

# A change must be worth this much before we call the thing that it removes a fault.
WORTHWHILE = 1.1


def if_faster(probe: Outcome) -> bool | None:
    """True confirms, False refutes, and None is "cannot tell"."""
    if probe.ratio.above(1) and probe.ratio.value >= WORTHWHILE:
        return True
    return False if probe.ratio.below(WORTHWHILE) or probe.ratio.value < 1.03 else None


@dataclass(frozen=True)
class Suspicion:
    weight: float
    """Roughly the share of the machine that it costs; from 0.3 it is more than a footnote."""
    headline: str
    """For someone who has never heard of OpenMP."""
    evidence: str
    remedy: str
    probe: Cell | None = None
    judge: Callable[[Outcome], bool | None] = if_faster
    seen_directly: bool = False
    """The counters prove that it happens; a probe only shows whether removing it helps."""
    may_be_harmless: bool = False
    """It is only a footnote if removing it gains little."""
    test: str = "with {change} it ran {ratio} as fast as today"
    """How to tell what the probe showed."""


def as_today(facts: Facts, /, **settings: Any) -> Cell:
    return Cell.of(facts.python, "default", **settings)


def with_threads(facts: Facts, native: int, workers: int | None = None) -> Cell:
    """Today's mode with its threads set by us, clear of the user's variables and calls."""
    today = facts.today
    settings = {**today.settings, "threads_per_worker": native}
    settings.pop("env", None)
    if facts.loader_workers:
        return Cell.of(facts.python, "dataloader", workers or facts.loader_workers, **settings)
    if today.workers > 1:
        return Cell.of(facts.python, today.mode, workers or today.workers, **settings)
    return Cell.of(facts.python, "intra_op", native, **settings)


def took_effect(probe: Outcome) -> bool:
    """A command may override the variables through which we asked for more threads."""
    pools = probe.own.read_back.adjustable_pools.values()
    asked = probe.cell.threads if probe.cell.mode == "intra_op" else 1
    return min(pools, default=asked) >= asked and probe.own.records[0].counters.cpus != 1
