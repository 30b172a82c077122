"""One execution of a command, in one or more copies, watched as it goes."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from corewise.measure.command import CommandProcess
from corewise.measure.process import read_any
from corewise.measure.program import Program
from corewise.processes.log import Log
from corewise.records.counters import Counters
from corewise.records.errors import CellError, OutOfTimeError
from corewise.steps.sources import StepSource
from corewise.system import memory
from corewise.system.counters import Watcher
from corewise.system.pausing import raise_if_paused

# A command cannot be suspended to be read, so it is sampled as it runs, for this share of a core.
SAMPLING_SHARE = 0.004
SAMPLE_GAP_S = 0.06
MEMORY_EVERY = 4
# Spent in advance, so that a run of half a second is seen more than once.
SAMPLING_ADVANCE_S = 0.003
# How often its steps are looked at, to start the counters and to stop it.
LOOK_EVERY_S = 0.1

# Gives a copy's steps, or None while it has none.
Finder = Callable[[CommandProcess], StepSource | None]


class Execution:
    """Runs the command to its end, to `stop_after`, or until the steps found are enough.

    What it saw is left in the attributes. Without a finder, it is timed whole.
    """

    counters: Counters

    def __init__(
        self,
        program: Program,
        timeout: float,
        log: Log,
        find: Finder | None = None,
        is_enough: Callable[[StepSource], bool] | None = None,
        **hook: Any,
    ) -> None:
        self.program, self.timeout = program, timeout
        self.find, self.is_enough = find, is_enough
        self.memory_mb = 0.0
        self.copies: list[CommandProcess] = []
        with contextlib.ExitStack() as stack:
            for rank in range(program.layout.workers):
                self.copies.append(CommandProcess(program, rank, log, find is not None, **hook))
                stack.callback(self.copies[-1].close)
            self.launched = self.watched_from = time.monotonic()
            enough = self._follow()
            self.stopped = time.monotonic()
            self.sources: Sequence[StepSource | None] = enough or self._sources()
            self._look_last()

    @property
    def has_ended(self) -> bool:
        return all(copy.ending for copy in self.copies)

    def pids(self) -> list[int]:
        return [pid for copy in self.copies for pid in copy.tree.pids()]

    def _look_last(self) -> None:
        """While what is left of it still runs."""
        for copy in self.copies:
            copy.check()

    def _sources(self) -> list[StepSource | None]:
        for copy in self.copies:
            copy.events.read_new()
        return [self.find(copy) if self.find else None for copy in self.copies]

    def _note_memory(self) -> None:
        self.memory_mb = max(self.memory_mb, memory.peak_mb(self.pids()) or 0.0)

    def _watch(self) -> Watcher:
        watcher = Watcher(self.pids, [copy.tree.keeper for copy in self.copies])
        watcher.open()
        self.watched_from = time.monotonic()
        return watcher

    def _follow(self) -> list[StepSource]:
        """Returns the steps, if it stopped because they were enough."""
        stop_after = self.program.work.stop_after
        deadline = self.launched + (stop_after or self.timeout)
        watcher, next_sample = self._watch(), self.launched + SAMPLE_GAP_S
        starting, spent_s, next_look = self.find is not None, -SAMPLING_ADVANCE_S, 0.0
        enough: list[StepSource] = []
        while not (self.has_ended or enough) and time.monotonic() < deadline:
            looks = starting or self.is_enough is not None
            self._read(min(deadline, next_sample, next_look if looks else deadline))
            if looks and time.monotonic() >= next_look:
                found = [source for source in self._sources() if source]
                if len(found) == len(self.copies):
                    if starting:  # imports say nothing about the steps
                        watcher, starting = self._watch(), False
                    if self.is_enough and all(map(self.is_enough, found)):
                        enough = found
                next_look = time.monotonic() + LOOK_EVERY_S
            if time.monotonic() >= next_sample:
                spent_s -= time.thread_time()
                if not starting:
                    watcher.sample()
                    if watcher.samples % MEMORY_EVERY == 1:
                        self._note_memory()
                spent_s += time.thread_time()
                affordable = self.launched + spent_s / SAMPLING_SHARE
                next_sample = max(affordable, time.monotonic() + SAMPLE_GAP_S)
        watcher.close()
        watcher.read_maps()
        self.counters = watcher.counters()
        if not self.has_ended:
            self._note_memory()
            if not (stop_after or enough):
                raise CellError(self._why_too_long(), self.program.side)
        return enough

    def _why_too_long(self) -> str:
        if why := self.program.work.unlike_steps:
            return (
                f"there is no verdict: {why}, so only whole runs can be compared, and this did not "
                f"end in the timeout of {self.timeout:g} s. Give both less data, or raise `timeout`"
            )
        if self.program.work.finds_steps:
            return (
                f"in the timeout of {self.timeout:g} s the command neither ended nor took steps "
                "enough; raise `timeout`, or set `progress` to a line that it prints at each step"
            )
        return (
            f"the command ran longer than the timeout of {self.timeout:g} s; "
            "raise `timeout`, or set `stop_after: auto` to time only its first steps"
        )

    def _read(self, until: float) -> None:
        read_any(self.copies, until)
        raise_if_paused()
        if time.monotonic() > self.program.deadline:
            raise OutOfTimeError("the budget ran out during a run", self.program.side)
