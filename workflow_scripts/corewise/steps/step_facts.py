"""Describes the steps that were chosen: their items, their warm-up and their cycle."""

from collections.abc import Sequence
from dataclasses import replace

from corewise.records.steps import Cycle, Steps
from corewise.steps import cycles
from corewise.steps.events import Events
from corewise.steps.sources import OUTSIDE, StepSource
from corewise.steps.step_finder import (
    PATIENCE_S,
    cold_sights,
    epoch_steps,
    main_loader,
)

PAUSE_MARKS = ("epoch", "validation", "checkpoint")
# The step after the first still meets the allocator's and the JIT's first moves.
LEAST_WARM_UP = 2
# Beside steps this long, that does not show.
WARM_ANYWAY_S = 1.0
# Passes and steps are read at slightly different moments.
ONE_PASS_A_STEP = 1.2


def named(source: StepSource) -> Steps:
    about = source.about
    label = "" if source.kind in ("progress", "bar") else about.get("label", source.key)
    return Steps(source.kind, source.key, source.counter, label, about.get("place", ""))


def described(source: StepSource, events: Events, now: float | None) -> tuple[Steps, float]:
    """With the seconds of a step outside the pauses. `now` is None if the script has ended."""
    sources, cold = events.sources(), cold_sights(source)
    stretches = source.stretches(cold)
    step_s, seen = cycles.step_seconds(stretches), source.counts[-1]
    loader = main_loader(source, sources)
    workers, backlog = (loader.about["workers"], loader.about["backlog"]) if loader else (0, 0)
    least = 1 if step_s >= WARM_ANYWAY_S else 1 + (LEAST_WARM_UP - 1) * source.stride
    warm_up = max(1, min(max(source.counts[cold], least, 1 + backlog), seen // 3))
    epoch = epoch_steps(source, sources)
    cycle = _cycle(source, events, epoch, now)
    if cycle and cycles.is_bursts(cycle, workers):
        cycle = None
    if cycle and cycle.steps > seen - warm_up:
        cycle = replace(cycle, steps=0)
    items, unit = _items(source, sources)
    steps = replace(
        named(source),
        can_park=source.pid != OUTSIDE,
        items=items,
        unit=unit,
        stride=source.stride,
        loader_workers=workers,
        warm_up=warm_up,
        seen=seen,
        cycle=cycle,
        unseen_epoch=epoch if epoch and epoch > seen and now is not None else 0,
        epoch=epoch or 0,
        has_ended=now is None,
    )
    return steps, step_s


def _cycle(
    source: StepSource, events: Events, epoch: int | None, now: float | None
) -> Cycle | None:
    cold = cold_sights(source)
    stretches = source.stretches(cold)
    if now is not None and now - source.times[-1] > PATIENCE_S:  # it has yet to come back
        silent_s = now - source.times[-1]
        share = silent_s / (silent_s + source.span_s)
        return Cycle(0, silent_s, share, _marks(events, source.times[-1], now))
    cycle = cycles.find_cycle(stretches, source.stride)
    if cycle is None:
        return None
    first, last = (cold + at for at in cycles.first_pause(stretches))
    before, after = source.counts[first], source.counts[last + 1]
    if not cycle.steps and epoch and before - 1 <= epoch <= after:
        cycle = replace(cycle, steps=epoch)
    return replace(cycle, causes=_marks(events, source.times[first], source.times[last + 1]))


def _marks(events: Events, began: float, ended: float) -> list[str]:
    inside = [name for name, at in events.marks if began <= at <= ended and name in PAUSE_MARKS]
    return list(dict.fromkeys(inside))


def _items(source: StepSource, sources: Sequence[StepSource]) -> tuple[float, str]:
    (before, _), (after, unit) = (
        one.get("samples", (0, "")) for one in (source.first, source.last)
    )
    steps = source.counts[-1] - 1
    passes = source.last.get("passes", 0) - source.first.get("passes", 0)
    if after <= before or passes > ONE_PASS_A_STEP * steps:
        return 1.0, "steps"
    twins = [one for one in sources if (one.kind, one.key) == (source.kind, source.key)]
    middle = source.times[0] + source.span_s / 2
    ranks = sum(one.times[0] <= middle <= one.times[-1] for one in twins)
    items = float(f"{ranks * (after - before) / steps:.4g}")
    return items, "tokens" if source.about.get("generates") else unit
