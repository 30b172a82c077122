"""One side of a round for a script that the hook holds at a step's end between its turns."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from corewise.measure import changed_script, first_steps
from corewise.measure.command_copy import check_libraries
from corewise.measure.function_side import stored_latencies
from corewise.measure.launch import Launch, check_reach
from corewise.measure.link import replies
from corewise.measure.pace import WATCH_S, Pace, steps_in_turn
from corewise.measure.parked import Parked
from corewise.processes.log import Log
from corewise.records.counters import Counters
from corewise.records.errors import EndedError
from corewise.records.rounds import SideRecord, Turn
from corewise.records.steps import Steps
from corewise.system import memory
from corewise.system.counters import Watcher
from corewise.worker.script.gate import REPORT


class ScriptSide:
    mirrored = True
    least_turn_s = 0.0
    core: int | None = None
    # Known once it is warm.
    startup_s: float
    watcher: Watcher

    def __init__(self, launch: Launch, steps: Steps, pace: Pace, timeout: float, log: Log) -> None:
        if pace.course:
            steps = replace(steps, warm_up=pace.course.warm_up)
        self.launch, self.steps, self.pace, self.timeout = launch, steps, pace, timeout
        self.turns: list[Turn] = []
        self.latencies_s: list[float] = []
        self.waited_s = 0.0
        self.copies: list[Parked] = []
        with contextlib.ExitStack() as stack:
            for rank in range(launch.layout.workers):
                self.copies.append(Parked(launch, steps, rank, log))
                stack.callback(self.copies[-1].close)
            self.stack = stack.pop_all()

    @classmethod
    def await_builds(cls, sides: Sequence[Self]) -> None:
        copies = [copy for side in sides for copy in side.copies]
        firsts = dict(zip(copies, replies(copies, sides[0].timeout, "its start-up"), strict=True))
        for side in sides:
            side._suspend()
            first = max(side.copies, key=lambda copy: firsts[copy]["ended"])
            side.startup_s = firsts[first]["ended"] - first.copy.launched
            side.waited_s = firsts[side.copies[0]]["data_wait_s"] or 0.0

    def warm_up(self) -> None:
        if self.steps.warm_up > 1:
            self._run(self.steps.warm_up)
        self.watcher = self._watcher()
        check_libraries(self.launch, sorted(self.watcher.libraries))
        memory.forget_peaks(self._pids())

    def take_turn(self, number: int, turn_s: float) -> Turn:
        if course := self.pace.course:
            until = self.steps.warm_up + course.end_of(len(self.turns) + 1)
        else:
            until = self._after(turn_s)
        waited_s = self.waited_s
        done, busy = self._run(until, self.watcher)
        steps = sum(each["steps"] for each in done)
        # Copies stop at different moments, so it is their rates that add up.
        wall_s = steps / sum(each["steps"] / (each["ended"] - each["started"]) for each in done)
        has_data = done[0]["data_wait_s"] is not None
        turn = Turn(
            number=number,
            started_at=time.time() - (time.monotonic() - done[0]["started"]),
            steps=steps,
            items=steps * self.steps.items,
            wall_s=wall_s,
            cpu_s=busy * wall_s,
            data_wait_s=min(wall_s, max(0.0, self.waited_s - waited_s)) if has_data else None,
        )
        self.turns.append(turn)
        self.latencies_s += done[0]["latencies_s"]
        return turn

    def finish(self, is_sampled: bool) -> SideRecord:
        counters, first = self.watcher.counters(), self.copies[0].copy
        twin = first.tree.keeper if self.launch.importer else None
        peak_mb = memory.peak_mb(self._pids(), twin=twin)
        for parked in self.copies:
            parked.copy.check_pipelines()
        watched = self._watched() if is_sampled else None
        pid = self.copies[0].pid
        if not first.ending:
            self._run(REPORT)
        first.events.read_new()
        read_back = first.events.read_back(pid)
        check_reach(self.launch, read_back)
        changed_script.check_shards(first)
        record = SideRecord(
            turns=self.turns,
            counters=counters,
            read_back=read_back,
            watched=watched,
            latencies_s=stored_latencies(self.latencies_s),
            startup_s=self.startup_s,
            memory_mb=peak_mb,
            total_steps=sum(parked.count for parked in self.copies),
            masks=self.launch.pinned,
            overruled=first.overruled(read_back),
        )
        return changed_script.with_changes(record, first, pid)

    def likeness(self, baseline: Self) -> dict[str, Any]:
        copies = (side.copies[0] for side in (baseline, self))
        expected, own = (changed_script.first_step(one.copy, one.pid) for one in copies)
        return first_steps.likeness(expected, own, self.launch)

    def beside(self, other: Self, record: SideRecord) -> SideRecord:
        return record

    def close(self) -> None:
        self.stack.close()

    def _after(self, seconds: float) -> int:
        """The count that it should have reached after so many more."""
        steps_per_s = 1 / self.launch.work.profile.step_s
        if self.turns:
            steps = sum(turn.steps for turn in self.turns) / len(self.copies)
            steps_per_s = steps / sum(turn.wall_s for turn in self.turns)
        return self.copies[0].count + steps_in_turn(seconds, steps_per_s, self.steps.burst)

    def _watched(self) -> Counters | None:
        watcher = self._watcher()
        try:
            self._run(self._after(WATCH_S), watcher, sampled=True)
        except EndedError:
            return None
        return watcher.counters()

    def _pids(self) -> list[int]:
        return [pid for parked in self.copies for pid in parked.tree.pids()]

    def _watcher(self) -> Watcher:
        watcher = Watcher(self._pids, [parked.tree.keeper for parked in self.copies])
        watcher.read_maps()
        return watcher

    def _suspend(self) -> None:
        for parked in self.copies:
            parked.tree.suspend()

    def _run(
        self, until: int, watcher: Watcher | None = None, sampled: bool = False
    ) -> tuple[list[dict[str, Any]], float]:
        if watcher:
            watcher.open()
        for parked in self.copies:
            parked.go_until(until, self.core)
            parked.tree.resume()
        sample = watcher.sample if watcher and sampled else None
        done = replies(self.copies, self.timeout, "a turn", sample)
        self._suspend()
        self.core = done[0]["core"] if len(done) == 1 else None
        self.waited_s = done[0]["data_wait_s"] or 0.0
        return done, watcher.close() if watcher else 0.0
