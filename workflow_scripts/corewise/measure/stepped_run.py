"""A function or a script that is held at a step's end between its turns."""

import contextlib
import math
import time
from collections.abc import Iterable, Sequence
from typing import Any, Self

from corewise.changes import is_costly
from corewise.measure.outputs import FirstResults
from corewise.measure.pace import NO_LEAD_IN_FROM_S, WATCH_S, Pace, steps_in_turn
from corewise.measure.process import Process, wait_and_suspend
from corewise.measure.run import checked, ended_early, stored_latencies
from corewise.records.counters import Counters
from corewise.records.errors import EndedError
from corewise.records.modes import MODES
from corewise.records.rounds import SideRecord, Turn
from corewise.system import memory
from corewise.system.counters import Watcher

# Enough for lazy initialisation, the JIT's profiling runs and malloc's moving thresholds.
WARM_UP_STEPS = 4
WARM_UP_S = 0.015
# Beside steps this long, what a later one still has to set up does not show.
WARM_ANYWAY_S = 0.25


class SteppedRun:
    held: Sequence[Process]
    core: int | None = None
    # Known once it is warm.
    watcher: Watcher
    steps_per_s: float
    """Of one process, as are all counts of steps here."""

    def __init__(self, starts: Iterable[Process], pace: Pace, timeout: float) -> None:
        """A function has one process, whatever its workers. A script has one for each copy."""
        self.pace, self.timeout = pace, timeout
        self.turns: list[Turn] = []
        self.latencies_s: list[float] = []
        self.count = 0
        with contextlib.ExitStack() as stack:
            self.held = [stack.enter_context(contextlib.closing(process)) for process in starts]
            self.stack = stack.pop_all()
        self.program = self.held[0].program

    @property
    def least_turn_s(self) -> float:
        return 0.0 if self.pace.window else self.multiple / self.steps_per_s

    @property
    def first_results(self) -> FirstResults:
        return self.held[0].first_results

    def warm_up(self) -> None:
        first, layout, window = self._reports()[0], self.program.layout, self.pace.window
        self.count = first["steps"]
        self.concurrent = 1 if layout.mode == "ddp" else layout.workers // len(self.held)
        self.backlog: int = first.get("loader_backlog", 0)
        self.multiple: int = self.concurrent * max(1, first.get("loader_workers", 0))
        self.steps_per_s = self.concurrent / max(first["wall_s"], 1e-9)
        if window and window.first:  # every side of the round is timed from the same step
            self.multiple = window.multiple
            if window.first > self.count:
                self._step(window.first - self.count)
        else:
            self._settle()
        self.timed_from = window.first if window and window.first else self.count
        for process in self.held:
            process.when_warm(self.timeout)
        memory.forget_peaks(self._pids())
        self.watcher = self._watcher()

    def advance(self, number: int, turn_s: float) -> Turn:
        lead_in = self.pace.lead_in(self.concurrent / self.steps_per_s, self.backlog)
        self.watcher.open()
        reports = self._step(self._steps_for(turn_s), lead_in)
        busy, first = self.watcher.close(), reports[0]
        steps, known = sum(each["steps"] for each in reports), self.program.work.profile.steps
        # Copies stop at different moments, so it is their rates that add up.
        wall_s = steps / sum(each["steps"] / max(each["wall_s"], 1e-9) for each in reports)
        loss, waited_s = first.get("loss"), first["data_wait_s"]
        turn = Turn(
            number=number,
            started_at=time.time() - (time.monotonic() - first["started"]),
            steps=steps,
            items=steps * known.items if known else first["items"],
            wall_s=wall_s,
            cpu_s=busy * wall_s,
            data_wait_s=waited_s and min(wall_s, waited_s),
            loss=loss if loss is not None and math.isfinite(loss) else None,
            trained_steps=self.count,
        )
        self.turns.append(turn)
        self.latencies_s += first["latencies_s"]
        # The running mean, not the last turn: a turn's length must not follow the noise.
        all_steps = sum(one.steps for one in self.turns) / len(self.held)
        self.steps_per_s = all_steps / sum(one.wall_s for one in self.turns)
        return turn

    def finish(self, is_sampled: bool) -> SideRecord:
        counters, first = self.watcher.counters(), self.held[0]
        twin = first.tree.keeper if self.program.fork_server else None
        peak_mb = memory.peak_mb(self._pids(), twin=twin)
        record = SideRecord(
            turns=self.turns,
            counters=counters,
            watched=self._watched() if is_sampled else None,
            latencies_s=stored_latencies(self.latencies_s),
            startup_s=max(map(_startup_s, self.held)),
            memory_mb=peak_mb,
            total_steps=self.count * len(self.held),
            masks=self.program.pinned,
        )
        return checked(self.program, first.completed(record, self.timeout))

    def beside(self, other: Self, record: SideRecord) -> SideRecord:
        return record

    def close(self) -> None:
        self.stack.close()

    def _settle(self) -> None:
        """Takes untimed steps until their pace is known."""
        # With `steps` fixed and this slow, there is nothing to calibrate and one step is warm-up.
        is_fixed = self.program.work.steps and not is_costly(self.program.layout.settings)
        steps = self.multiple
        while not (is_fixed and self.concurrent / self.steps_per_s >= NO_LEAD_IN_FROM_S):
            done = self._step(steps, self.backlog)[0]
            self.steps_per_s = done["steps"] / max(done["wall_s"], 1e-9)
            is_warm = self.count >= WARM_UP_STEPS * self.concurrent
            if done["wall_s"] >= (WARM_UP_S if is_warm else WARM_ANYWAY_S):
                return
            steps = max(steps, steps_in_turn(1.5 * WARM_UP_S, self.steps_per_s, self.multiple))
            if done["wall_s"] < WARM_UP_S:
                steps += self.multiple

    def _steps_for(self, turn_s: float) -> int:
        if window := self.pace.window:
            # Each worker that is a process of its own has a cycle of its own.
            copies = self.concurrent if MODES[self.program.layout.mode].has_processes else 1
            end = self.timed_from + window.end_of(len(self.turns) + 1, copies, self.multiple)
            return max(1, end - self.count)
        fixed = None if self.pace.is_unbroken else self.program.work.steps
        return fixed or steps_in_turn(turn_s, self.steps_per_s, self.multiple)

    def _watched(self) -> Counters | None:
        """The counters of one more turn, whose threads are sampled; None if it ends first."""
        watcher = self._watcher()
        steps = steps_in_turn(max(WATCH_S, self.pace.turn_s), self.steps_per_s, self.multiple)
        watcher.open()
        try:
            self._step(steps, sampler=watcher)
        except EndedError:
            return None
        watcher.close()
        return watcher.counters()

    def _step(
        self, steps: int, lead_in: int = 0, sampler: Watcher | None = None
    ) -> list[dict[str, Any]]:
        """It is suspended before and after, so reading its counters costs the turn nothing."""
        for process in self.held:
            process.ask("turn", steps=steps, lead_in=lead_in, core=self.core)
            process.tree.resume()
        wait_and_suspend(self.held, self.timeout, "a turn", sampler.sample if sampler else None)
        reports = self._reports()
        self.core = reports[0]["core"] if self.program.layout.workers == 1 else None
        self.count += reports[0]["steps"] + reports[0].get("untimed_steps", 0)
        return reports

    def _reports(self) -> list[dict[str, Any]]:
        if any(process.ending for process in self.held):
            raise ended_early(self.program, self.count)
        return [process.report for process in self.held]

    def _pids(self) -> list[int]:
        return [pid for process in self.held for pid in process.tree.pids()]

    def _watcher(self) -> Watcher:
        watcher = Watcher(self._pids, [process.tree.keeper for process in self.held])
        watcher.read_maps()
        return watcher


def _startup_s(process: Process) -> float:
    """To the end of its first step."""
    first = process.first_report
    return float(first["started"] + first["wall_s"] - process.launched)
