"""One run of a command that finds its steps, samples them, and then has them examined."""

import contextlib
import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from corewise.measure.execution import LOOK_EVERY_S, Execution
from corewise.measure.process import REST_FACTOR, SAMPLE_EVERY_S
from corewise.measure.program import Program
from corewise.measure.whole_run import beyond_ticks
from corewise.processes.log import Log
from corewise.profile import inspection
from corewise.profile.notes import Notes, observed
from corewise.profile.rewrites import with_openings
from corewise.profile.sampler import Sampler
from corewise.profile.sites import read_sites
from corewise.records.errors import CellError
from corewise.records.rounds import SideRecord
from corewise.records.sites import Sites
from corewise.records.steps import KINDS, Steps
from corewise.steps import step_facts
from corewise.steps.events import Events
from corewise.steps.sources import OUTSIDE, StepSource
from corewise.steps.windows import Span, whole_steps
from corewise.system.counters import Watcher
from corewise.worker.observers.inspector import REQUEST

# Imports make deep stacks, which are slow to sample and say nothing about the steps.
IMPORTS_OVER_S = 0.4
# If they go on this soon, it was only one large library that took its time.
FALSE_START_S = 3.0
# Pausing for samples disturbs the counters, so those and the pace are taken afterwards.
UNDISTURBED_S = 0.8
# Sampling slowed two threads by up to 1.5×. A larger difference is a loader's burst, or a drift.
MOST_SLOWED = 1.7
# The next pause may be near.
BETWEEN_PAUSES_S = 0.3
# For torch to read its profile back, and for the experiments.
EXAMINING_S = 5.0
# From the first step to the end of a brief run. The workflow adds 6 to 7 s.
BRIEF_S = 7.0
BRIEF_STEPS = 25
# Their tensors are followed. Half of them are to hold a whole iteration, even of several steps.
FOLLOWED_STEPS = (4, 8)


class StepChoice(Protocol):
    """What to take for a run's steps, and when they have been watched for long enough."""

    is_brief: bool
    """If so, nothing else will measure it, and it may be stopped with no steps."""

    def is_done(self, events: Events, notes: Notes, sampled_s: float) -> bool: ...

    def steps(self, events: Events, ended: float | None) -> StepSource | None: ...


class InspectedRun(Execution):
    """The attributes are as they were before its steps were examined, which slows them."""

    source: StepSource | None = None
    steps: Steps | None = None
    step_s: float = 0.0
    record: SideRecord
    sites: Sites | None

    def __init__(self, program: Program, log: Log, choice: StepChoice, timeout: float) -> None:
        self.choice = choice
        self.next_threads = 0.0
        if program.work.inspects:
            program = replace(program, env=observed(program.env))
        super().__init__(program, timeout, log, lambda _: self.source, kinds=KINDS, is_survey=True)

    @property
    def may_stop(self) -> bool:
        """A command that is timed whole, with real writes, has never been cut short."""
        work = self.program.work
        return bool(work.private or work.finds_steps or work.stop_after)

    def _follow(self) -> list[StepSource]:
        copy, work = self.copies[0], self.program.work
        self.events = copy.events
        self.notes = Notes(copy.tree.folder, inspection.source_of(work))
        self.deadline = self.launched + (work.stop_after or self.timeout)
        sampler = self._sample_once_started()
        span, step_s = self._choose_steps(sampler)
        if self.choice.is_brief and span.has_cycle:
            self._watch_undisturbed(BETWEEN_PAUSES_S)
        elif self.choice.is_brief:
            step_s = self._watch_undisturbed(UNDISTURBED_S) or step_s
        elif work.inspects and self.steps and not self.steps.cycle:
            self._correct_pace(self._watch_undisturbed(UNDISTURBED_S))
        self._note_memory()
        has_ended = self.has_ended
        if work.inspects:
            self._examine(span)
        found = inspection.of_own_run(sampler, self.notes, span.began, span.ended)
        pid = self.source.pid if self.source and self.source.pid != OUTSIDE else None
        self.sites = read_sites(self.events, pid, self.program)
        if self.sites:
            self.sites, found = with_openings(self.sites, found, self.notes.source)
        found = replace(found, loader=next(iter(self.sites.loaders), None) if self.sites else None)
        self.record = SideRecord(
            turns=[],
            counters=self.counters,
            read_back=self.events.read_back(),
            startup_s=self.source.times[0] - copy.launched if self.source else None,
            steps=self.steps,
            inspection=replace(found, step_s=step_s, has_cycle=span.has_cycle, has_ended=has_ended),
        )
        if not self.may_stop:
            self._run_until(lambda: False)
        return []

    def _sample_once_started(self) -> Sampler:
        """It leaves the counters of that time, in case the run ends before better ones are read."""
        watcher, sampler = self._watch(), None
        while sampler is None:
            self._run_until(self._has_started)
            sampler, watcher = self._sample(watcher)
        self.counters = beyond_ticks(watcher.counters())
        if self.counters.foreign_s:
            foreign_s = max(0.0, self.counters.foreign_s - sampler.own_cpu_s)
            self.counters = replace(self.counters, foreign_s=foreign_s)
        return sampler

    def _choose_steps(self, sampler: Sampler) -> tuple[Span, float | None]:
        """Returns the time to share out, and that of a step in it."""
        ending = self.copies[0].ending
        source = self.source = self.choice.steps(self.events, ending.ended if ending else None)
        if source is None:
            if not (self.has_ended or self.choice.is_brief):
                raise CellError(self._why_too_long(), self.program.side)
            return Span(self.launched, time.monotonic()), None
        if source.pid != OUTSIDE:
            sampler.main = source.pid
        now = None if ending else max(source.times[-1:] + sampler.times[-1:])
        span = whole_steps(source, now)
        free_share = sampler.free_share(span.began, span.ended)
        self.steps, step_s = step_facts.described(source, self.events, now)
        self.step_s = free_share * step_s
        steps = source.count_at(span.ended) - source.count_at(span.began)
        return span, free_share * (span.ended - span.began) / steps if steps else None

    def _run_until(
        self, is_over: Callable[[], bool], tick: Callable[[], None] | None = None
    ) -> None:
        """Or until it ends, or its time is up."""
        next_look = next_tick = 0.0
        while not self.has_ended and (now := time.monotonic()) < self.deadline:
            if now >= next_look:
                self.events.read_new()
                self.notes.read_new()
                if is_over():
                    return
                next_look = time.monotonic() + LOOK_EVERY_S
            if tick and now >= next_tick:
                tick()
                next_tick = now + SAMPLE_EVERY_S
            self._read(next_tick if tick else next_look)
        self.events.read_new()

    def _has_started(self) -> bool:
        imported_at = self.notes.imported_at or self.launched
        return self._is_stepping() or time.monotonic() - imported_at > IMPORTS_OVER_S

    def _is_stepping(self) -> bool:
        return any(len(source.times) > 1 for source in self.events.sources())

    def _sample(self, earlier: Watcher) -> tuple[Sampler | None, Watcher]:
        """None after a false start."""
        watcher = earlier if self.has_ended else self._watch()
        watcher.read_maps()
        began, is_false_start = time.monotonic(), False

        def is_done() -> bool:
            nonlocal is_false_start
            sampler.main = self.events.main_pid()
            imports_again = began < self.notes.imported_at < began + FALSE_START_S
            is_false_start = imports_again and not self._is_stepping()
            sampled_s = time.monotonic() - began
            return is_false_start or self.choice.is_done(self.events, self.notes, sampled_s)

        pids = self.pids if self.program.work.inspects else list
        with Sampler(pids, self.copies[0].tree.folder) as sampler:
            self._run_until(is_done, sampler.tick)
            watcher.close()
            watcher.read_maps()
        return None if is_false_start else sampler, watcher

    def _watch_undisturbed(self, seconds: float) -> float | None:
        """Takes the counters again, and returns a step's time if enough were taken."""
        if self.has_ended:
            return None
        watcher = self._watch()

        def look_at_threads() -> None:
            if (began := time.monotonic()) >= self.next_threads:
                watcher.sample()
                self.next_threads = began + REST_FACTOR * (time.monotonic() - began)

        self._run_until(lambda: time.monotonic() > self.watched_from + seconds, look_at_threads)
        watcher.close()
        if self.has_ended or not watcher.samples:
            return None
        self.counters = watcher.counters()
        later = self._as_it_is_now(self.source)
        sights = [at for at in (later.times if later else ()) if at >= self.watched_from]
        if later is None or len(sights) < 3:
            return None
        return (sights[-1] - sights[0]) / (later.count_at(sights[-1]) - later.count_at(sights[0]))

    def _correct_pace(self, undisturbed_s: float | None) -> None:
        """Threads that are held lose more than the time of a sample, and budgets rest on this."""
        if undisturbed_s and undisturbed_s < self.step_s < MOST_SLOWED * undisturbed_s:
            self.step_s = undisturbed_s

    def _as_it_is_now(self, source: StepSource | None) -> StepSource | None:
        """A source of lines is made anew each time that they are read."""
        name = source and (source.kind, source.key, source.pid)
        return next((s for s in self.events.sources() if (s.kind, s.key, s.pid) == name), None)

    def _examine(self, span: Span) -> None:
        hooked = self.source if self.source and self.source.pid != OUTSIDE else None
        if self.has_ended or hooked is None or not self.events.has_seen("torch"):
            return
        waits = (self.events.data_wait_share(span.began) or 0) >= inspection.REPLAY_FROM
        has_workers = bool(self.steps and self.steps.loader_workers)
        # With real writes, what it learns from one batch over and over might be saved.
        replays = self.program.work.private and (waits or has_workers) and not span.has_cycle
        asked = inspection.examination(self.step_s, replays)
        least, most = FOLLOWED_STEPS
        asked["followed_steps"] = max(least, min(most, asked["profiled_steps"]))
        request = Path(self.copies[0].tree.folder, REQUEST)
        partial = request.with_suffix(".partial")
        partial.write_text(json.dumps({**asked, "source": [hooked.kind, hooked.key]}))
        partial.replace(request)
        until = time.monotonic() + EXAMINING_S + (1 + sum(asked.values())) * self.step_s
        if self.choice.is_brief:
            until = min(until, hooked.times[0] + max(BRIEF_S, BRIEF_STEPS * self.step_s))
        with contextlib.suppress(CellError):  # which may be our doing, and all else has been seen
            self._run_until(lambda: self.notes.is_examined or time.monotonic() > until)
