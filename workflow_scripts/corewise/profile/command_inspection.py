"""Inspects a command that has had no survey, in as little time as will do."""

import time

from corewise.measure.program import Program
from corewise.processes.log import Log
from corewise.profile.inspected_run import InspectedRun
from corewise.profile.mentions import mentions
from corewise.profile.notes import Notes
from corewise.records.rounds import SideRecord
from corewise.records.steps import KINDS
from corewise.steps import cycles, step_finder
from corewise.steps.events import Events
from corewise.steps.sources import StepSource

# 250 samples, which give a share within 3% or so.
SAMPLED_S = 2.5
# For the end of an epoch or of a pause. With what follows, `why` then takes under 15 s.
MOST_SAMPLED_S = 5.5
# With the undisturbed watch that follows, that is 5 s.
WITHOUT_STEPS_S = 4.2
# A pause is over once this many steps have followed it.
STEPS_AFTER_PAUSE = 3


class BriefLook:
    is_brief = True

    def __init__(self) -> None:
        self.files: list[str] = []
        self.topics: set[str] = set()

    def is_done(self, events: Events, notes: Notes, sampled_s: float) -> bool:
        source = self.steps(events, None)
        if sampled_s < self._patience_s(source, events, notes):
            return False
        return source is None or _is_well_seen(source, events)

    def steps(self, events: Events, ended: float | None) -> StepSource | None:
        if ended is not None:
            found = step_finder.ranked(events.sources())
            sure = [one for one in found if one.kind in (*step_finder.SURE_KINDS, "model")]
            return sure[0] if sure else step_finder.at_the_end(events, ended)
        return next(iter(step_finder.still_going(events, time.monotonic())), None)

    def _patience_s(self, source: StepSource | None, events: Events, notes: Notes) -> float:
        """A start-up may take minutes, and only the source tells it from work with no steps."""
        if notes.files != self.files:
            self.files, self.topics = notes.files, set(mentions(notes.source, notes.files))
        rank = KINDS.index(source.kind) if source else len(KINDS)
        if rank <= KINDS.index("backward"):
            return 0.0
        begun = {one.kind for one in events.sources()}
        if source is None and begun & {*step_finder.SURE_KINDS}:
            return float("inf")
        if events.has_seen("optimizer"):
            return step_finder.PATIENCE_S if rank <= KINDS.index("model") else float("inf")
        if rank > KINDS.index("model") and events.has_seen("torch"):
            if "training" in self.topics and rank > KINDS.index("loader"):
                return step_finder.LONG_REACH_S
            if "inference" in self.topics or "model" in begun:
                return step_finder.PATIENCE_S
        return 0.0 if source else WITHOUT_STEPS_S


def _is_well_seen(source: StepSource, events: Events) -> bool:
    now, cold = time.monotonic(), step_finder.cold_sights(source)
    watched_s = now - source.times[cold]
    if watched_s >= MOST_SAMPLED_S:
        return True
    paused = cycles.pauses(source.stretches())
    if paused:
        return watched_s >= SAMPLED_S and len(source.times) - max(paused) > STEPS_AFTER_PAUSE
    gap_s = source.span_s / (len(source.times) - 1)
    is_silent = now - source.times[-1] > max(cycles.LEAST_PAUSE_S, cycles.PAUSE_FACTOR * gap_s)
    epoch = step_finder.epoch_steps(source, events.sources()) or 0
    left_s = (epoch - source.counts[-1]) * source.span_s / (source.counts[-1] - 1)
    ends_soon = 0 <= left_s < (MOST_SAMPLED_S - watched_s) / 2
    return watched_s >= SAMPLED_S and not is_silent and not ends_soon


def inspect_command(program: Program, timeout: float, log: Log) -> SideRecord:
    return InspectedRun(program, log, BriefLook(), timeout).record
