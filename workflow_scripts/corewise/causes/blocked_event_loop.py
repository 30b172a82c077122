"""A coroutine computes or blocks, and every other task waits for it."""

from collections import Counter
from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    ceiling_of,
    waste,
)
from corewise.profile.stacks import Stack
from corewise.records import phrases
from corewise.records.inspection import Frame

# A loop that is held for less of the time mostly has nothing to do.
LEAST_SHARE = 0.3
# A smaller one only says that the cores are nearly full.
LEAST_CEILING = 1.3


@dataclass(frozen=True)
class Blocking(Evidence):
    share: float
    other_tasks: int
    computes: bool

    def wording(self) -> Wording:
        doing = "computes" if self.computes else "makes a call that blocks"
        remedy = "Hand that call to a thread, with `await asyncio.to_thread(...)`"
        return Wording(
            "A coroutine blocks the event loop.",
            f"It {doing} for {self.share:.0%} of the time, and holds up "
            f"{phrases.count(self.other_tasks, 'other task')}.",
            f"{remedy}." if self.computes else f"{remedy}, or use its async form.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    held = next((one for one in time.sightings.repeats if one.kind == "callback"), None)
    part = time.whole.where(lambda stack: _coroutine_line(stack) is not None)
    if held is None or held.variety < 1 or min(held.share, part.share) < LEAST_SHARE:
        return None
    lines = Counter(_coroutine_line(moment.stack) for moment in part.moments)
    [(place, _)] = lines.most_common(1)
    computes = facts.lone_worker_runs is None or facts.lone_worker_runs > 1 / 2
    evidence = Blocking(part.share, held.variety, computes)
    # Waits could all overlap. Computing can only spread over the cores that are free.
    at_once = 1.0 + held.variety
    if computes:
        at_once = min(at_once, facts.cores / max(1.0, facts.busy))
    found = waste(evidence, part.share, place, part, explains=("waiting", "one_sample"))
    ceiling = ceiling_of(part.share * (1 - 1 / at_once))
    # With no core free, the gain is in how soon the other tasks are answered.
    return found and replace(found, ceiling=ceiling if ceiling >= LEAST_CEILING else None)


def _coroutine_line(stack: Stack) -> Frame | None:
    """A worker thread's frames follow the loop's only while the loop waits for it."""
    if stack.is_in("selectors.py"):
        return None
    return next((frame for frame in stack.own[::-1] if frame.is_async), None)
