"""Chooses a script's steps among all that recurs in it, and says when it has seen enough."""

import statistics
from collections.abc import Sequence

from corewise.records.steps import KINDS
from corewise.steps import cycles
from corewise.steps.events import Events
from corewise.steps.sources import OUTSIDE, StepSource

# One to warm up, two to time, and the one that the clock starts at.
LEAST_SIGHTS = 4
# Without a counter, fewer lines that begin alike may be a log of its start-up.
LEAST_BARE_LINES = 12
# Long enough for the longest window that is taken by default, and its warm-up.
WATCH_S = 3.0
# Steps that were over sooner than this are timed as part of the whole run.
LEAST_SPAN_S = 2.0
# We stay for the end of an epoch or a bar that is this near, to see what follows it.
REACH_S = 10.0
# How long we wait for better steps than those in sight, for steps that have fallen silent, and
# for a pause to come round again. A bar that better steps should follow may take three times it.
PATIENCE_S = 20.0
LONG_REACH_S = 3 * PATIENCE_S
# The work itself, and not what leads up to it.
SURE_KINDS = ("progress", "optimizer", "backward")
# Steps that have been silent for this many of their longest gaps are over.
SILENT_GAPS = 3
# A first step that takes this many times the later ones is still setting things up.
COLD_FACTOR = 2.0
MOST_COLD_SIGHTS = 10


def ranked(sources: Sequence[StepSource], least_sights: int = LEAST_SIGHTS) -> list[StepSource]:
    """Of one kind, the largest model or the busiest: a GAN's second optimizer only echoes."""

    def order(source: StepSource) -> tuple[int, bool, int, int, float]:
        size = source.about.get("size", 0)
        sights = len(source.counts) if source.kind == "line" else source.counts[-1]
        # One that is a step ahead of its twin at this moment is no busier.
        busy = round(sights / max(1, least_sights)).bit_length()
        return KINDS.index(source.kind), source.pid == OUTSIDE, -size, -busy, source.times[0]

    def recurs(source: StepSource) -> bool:
        is_bare_line = source.kind == "line" and source.counter is None
        return len(source.times) >= (LEAST_BARE_LINES if is_bare_line else least_sights)

    return sorted(filter(recurs, sources), key=order)


def so_far(events: Events, now: float, least_s: float = 0.0) -> StepSource | None:
    """The steps of a script that is still running, once we know them well enough."""
    sources = events.sources()
    for source in ranked(sources):
        if now - source.times[-1] > PATIENCE_S + SILENT_GAPS * _usual_gap_s(source):
            if source.kind in SURE_KINDS and source.span_s >= LEAST_SPAN_S:
                return source
            continue  # it only led up to the work
        return source if _is_known(source, sources, events, max(WATCH_S, least_s)) else None
    return None


def still_going(events: Events, now: float) -> list[StepSource]:
    """The best first, and without those that only led up to the work."""
    return [
        source
        for source in ranked(events.sources())
        if source.kind in SURE_KINDS
        or now - source.times[-1] <= max(WATCH_S, SILENT_GAPS * _usual_gap_s(source))
    ]


def at_the_end(events: Events, ended: float) -> StepSource | None:
    """None if the script is better timed whole."""
    for source in ranked(events.sources()):
        is_main_part = source.kind in SURE_KINDS or source.span_s >= ended - source.times[-1]
        if is_main_part and (source.span_s >= LEAST_SPAN_S or source.kind == "progress"):
            return source
    return None


def when_stopped(events: Events, now: float) -> StepSource | None:
    """In a run with no survey. What it showed only while it started up does not count."""
    for source in ranked(events.sources(), least_sights=2):
        longest_s = max(stretch.seconds for stretch in source.stretches())
        is_going = now - source.times[-1] <= max(SILENT_GAPS * longest_s, source.span_s)
        trains_later = events.has_seen("optimizer")
        if source.kind in SURE_KINDS or (is_going and not trains_later):
            return source
    return None


def cold_sights(source: StepSource) -> int:
    """How many of its first stretches are slow for being the first."""
    paces = [one.seconds / one.steps for one in source.stretches()[: 3 * MOST_COLD_SIGHTS]]
    usual = statistics.median(paces)
    most = min(MOST_COLD_SIGHTS, len(paces) // 3)
    return next((at for at in range(most) if paces[at] <= COLD_FACTOR * usual), most)


def _usual_gap_s(source: StepSource) -> float:
    return source.span_s / (len(source.times) - 1)


def _is_known(
    source: StepSource, sources: Sequence[StepSource], events: Events, least_s: float
) -> bool:
    stretches = source.stretches(cold_sights(source))
    watched_s = cycles.seconds_in(stretches)
    expects_better = _expects_better(source, events)
    if watched_s < (max(PATIENCE_S, least_s) if expects_better else least_s):
        return False
    reach_s = LONG_REACH_S if expects_better else REACH_S
    if any(_ends_soon(other, source, reach_s) for other in sources):
        return False
    cycle, paused = cycles.find_cycle(stretches, source.stride), cycles.pauses(stretches)
    if cycle is None or watched_s > PATIENCE_S + least_s:
        return True
    # A window starts after the warm-up, and so ends that far behind a pause.
    is_past_it = len(stretches) - min(paused) > MOST_COLD_SIGHTS
    return is_past_it and (cycle.steps > 0 or epoch_steps(source, sources) is not None)


def _expects_better(source: StepSource, events: Events) -> bool:
    if source.kind in ("progress", "optimizer"):
        return False
    return events.has_seen("optimizer" if source.kind in ("backward", "model") else "torch")


def _ends_soon(bounded: StepSource, steps: StepSource, reach_s: float) -> bool:
    """Whether a loader's or a bar's first pass is in reach, and no steps have followed it yet."""
    total = bounded.about.get("total")
    if not total or len(bounded.times) < 2 or bounded.times[-1] < steps.times[0]:
        return False
    if bounded.counts[-1] < total:
        pass_s = total * bounded.span_s / (bounded.counts[-1] - 1)
        is_going = steps.times[-1] - bounded.times[-1] < SILENT_GAPS * _usual_gap_s(bounded)
        return is_going and pass_s <= reach_s
    is_first_pass = bounded.counts[-1] < 2 * total
    return is_first_pass and steps.times[-LEAST_SIGHTS] < bounded.time_at(total)


def main_loader(source: StepSource, sources: Sequence[StepSource]) -> StepSource | None:
    """The one that feeds these steps."""
    loaders = [one for one in sources if one.kind == "loader" and one.pid == source.pid]
    loaders = [one for one in loaders if one.span_s and one.times[-1] > source.times[0]]
    if source.kind in ("optimizer", "backward"):
        loaders = [one for one in loaders if one.last["feeds"]]
    return max(loaders, key=lambda one: (one.last["feeds"], one.counts[-1]), default=None)


def epoch_steps(source: StepSource, sources: Sequence[StepSource]) -> int | None:
    loader = main_loader(source, sources)
    if loader is None or not loader.about["total"]:
        return None
    batches = loader.count_at(source.times[-1]) - loader.count_at(source.times[0])
    per_step = batches / (source.counts[-1] - 1)
    # Either is a whole number: a step takes several batches, or a batch several steps.
    per_step = round(per_step) if per_step >= 1 else 1 / round(1 / max(per_step, 1e-9))
    return max(1, round(int(loader.about["total"]) / per_step))
