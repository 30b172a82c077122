"""A command that cannot be held between turns: each turn is a new execution of it."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from corewise.measure.command import CommandProcess
from corewise.measure.execution import Execution
from corewise.measure.outputs import FirstResults
from corewise.measure.pace import Pace
from corewise.measure.process import Process
from corewise.measure.program import Program
from corewise.measure.run import checked, ended_early, stored_latencies
from corewise.processes.log import Log
from corewise.records.counters import Counters, total
from corewise.records.errors import CellError
from corewise.records.rounds import SideRecord, Turn
from corewise.records.steps import KINDS
from corewise.steps import step_facts, step_finder
from corewise.steps.sources import OUTSIDE, StepSource
from corewise.steps.windows import Window, common_window
from corewise.system.threads import TICK_S

# Lines that arrive closer together than this were held back and printed at once.
LEAST_SPAN_S = 0.005
SUMMED = (
    *("window_s", "cpu_s", "system_s", "queued_s", "faults", "throttled_s", "steal_s"),
    *("foreign_s", "voluntary_switches", "involuntary_switches"),
)


class WholeRun:
    held: Sequence[Process] = ()
    least_turn_s = 0.0
    core: int | None = None

    def __init__(self, program: Program, pace: Pace, timeout: float, log: Log) -> None:
        self.program, self.timeout, self.log = program, timeout, log
        work = self.work = program.work
        self.counts_steps = bool(work.stop_after or work.progress or work.profile.steps)
        self.window = pace.window
        """Fixed beforehand, if there was a survey."""
        self.turns: list[Turn] = []
        self.runs: list[Execution] = []

    @property
    def first_results(self) -> FirstResults:
        return self.runs[0].copies[0].first_results

    def warm_up(self) -> None:
        """Each turn starts cold."""

    def advance(self, number: int, turn_s: float) -> Turn:
        run = self._run()
        if self.counts_steps:
            self._check_steps(run)
        self.turns.append(self._turn(number, run, self.window))
        self.runs.append(run)
        return self.turns[-1]

    def finish(self, is_sampled: bool) -> SideRecord:
        last = self.runs[-1]
        counters = [beyond_ticks(run.counters) for run in self.runs]
        sums: dict[str, Any] = {
            name: total(getattr(one, name) for one in counters) for name in SUMMED
        }
        ended = [copy.ending for run in self.runs for copy in run.copies if copy.ending]
        # A run too short to be sampled still leaves its largest process's peak with the kernel.
        peak_mb = max(run.memory_mb for run in self.runs) or max(
            (ending.largest_rss_mb for ending in ended), default=None
        )
        latencies_s = [ending.ended - ending.started for ending in ended]
        sources = self._sources()
        if sources:
            latencies_s = [s.seconds / s.steps for source in sources for s in source.stretches()]
        began = [source.times[0] for source in last.sources if source]
        record = SideRecord(
            turns=self.turns,
            counters=replace(last.counters, threads=[], **sums),
            watched=counters[-1] if is_sampled else None,
            latencies_s=stored_latencies(latencies_s),
            startup_s=max(began) - last.launched if began else None,
            memory_mb=peak_mb,
            total_steps=sum(turn.steps for turn in self.turns),
        )
        return checked(self.program, last.copies[0].completed(record))

    def beside(self, other: Self, record: SideRecord) -> SideRecord:
        sources = sorted([*self._sources(), *other._sources()], key=lambda one: one.times[0])
        if self.window or not sources:
            return record
        if len({(source.kind, source.counter) for source in sources}) > 1:
            raise CellError(
                "the two sides did not reach the same kind of step; "
                "raise `stop_after`, or set it to auto",
                self.program.side,
            )
        are_whole = all(run.has_ended for run in (*self.runs, *other.runs))
        window = None if are_whole else common_window(sources)
        turns = [
            self._turn(turn.number, run, window)
            for turn, run in zip(record.turns, self.runs, strict=False)
        ]
        steps = replace(step_facts.named(sources[0]), cycle=window.cycle if window else None)
        return replace(record, turns=turns, steps=steps)

    def close(self) -> None:
        """Every run has cleaned up after itself."""

    def _sources(self) -> list[StepSource]:
        return [source for run in self.runs for source in run.sources if source]

    def _run(self) -> Execution:
        start, window = (self.program, self.timeout, self.log), self.window
        if not self.counts_steps:
            return Execution(*start)
        if window:
            return Execution(*start, self._find, lambda found: found.counts[-1] >= window.last)
        if self.work.progress:
            return Execution(*start, self._find)
        return Execution(*start, self._find, kinds=KINDS)

    def _find(self, copy: CommandProcess) -> StepSource | None:
        known = self.work.profile.steps
        if known is None and not self.work.progress:
            return step_finder.when_stopped(copy.events, time.monotonic())
        lines = copy.events.lines.get((known.key if known else str(self.work.progress), OUTSIDE))
        source = lines.as_source() if lines else None
        return source if source and source.times else None

    def _check_steps(self, run: Execution) -> None:
        for source in run.sources:
            count = source.counts[-1] if source else 0
            if self.window and count < self.window.last:
                raise ended_early(self.program, count)
            if source is None or count < 2 or source.span_s < LEAST_SPAN_S:
                raise CellError(self._why_too_few(run, source), self.program.side)

    def _why_too_few(self, run: Execution, source: StepSource | None) -> str:
        work = self.work
        what = f"lines that match {work.progress!r}" if work.progress else "steps"
        count = len(source.times) if source else 0
        saw = f"saw {count} {what}, and need two or more, some time apart"
        if run.has_ended:
            return f"{saw}; set `progress` to a line of each step, or leave out both keys"
        return (
            f"{saw}; its start-up has used up the {work.stop_after:g} s of `stop_after`, unless it "
            "has no such steps; raise that, or set it to auto"
        )

    def _turn(self, number: int, run: Execution, window: Window | None) -> Turn:
        sources = [source for source in run.sources if source]
        if sources:
            windows = [(one, window or Window(1, one.counts[-1])) for one in sources]
            started = min(source.time_at(own.first) for source, own in windows)
            steps = sum(own.last - own.first for _, own in windows)
            # Copies start and stop at different moments, so it is their rates that add up.
            rates = ((own.last - own.first) / max(own.seconds(one), 1e-9) for one, own in windows)
            wall_s = steps / sum(rates)
            cpu_s = run.counters.cores_busy * wall_s
        else:
            endings = [copy.ending for copy in run.copies if copy.ending]
            started, steps = min(ending.started for ending in endings), len(endings)
            wall_s = max(ending.ended for ending in endings) - started
            cpu_s = sum(ending.cpu_s for ending in endings)
        share = run.copies[0].events.data_wait_share(run.watched_from)
        return Turn(
            number=number,
            started_at=time.time() - (time.monotonic() - started),
            steps=steps,
            items=steps,
            wall_s=wall_s,
            cpu_s=cpu_s,
            data_wait_s=None if share is None else share * wall_s,
        )


def beyond_ticks(counters: Counters) -> Counters:
    """Idle time comes in ticks. In a short run, what one tick can explain is nobody's doing."""
    if counters.foreign_s is None:
        return counters
    unsure_s = TICK_S * len(os.sched_getaffinity(0))
    return replace(counters, foreign_s=max(0.0, counters.foreign_s - unsure_s))
