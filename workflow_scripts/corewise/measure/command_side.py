"""One side of a round for a `command:` workload: each turn is a fresh run."""

import itertools
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from corewise.measure.command_run import CommandRun
from corewise.measure.function_side import LATENCIES_PER_ROUND
from corewise.measure.launch import Launch, check_reach
from corewise.measure.log import Log
from corewise.records.counters import total
from corewise.records.errors import CellError
from corewise.records.rounds import SideRecord, Turn
from corewise.settings import each_of
from corewise.worker.values import Output

# Lines that arrive closer together than this were held back and printed at once.
LEAST_SPAN_S = 0.005
SUMMED = (
    *("window_s", "cpu_s", "system_s", "queued_s", "faults", "throttled_s", "steal_s"),
    *("foreign_s", "voluntary_switches", "involuntary_switches"),
)


class CommandSide:
    mirrored = False  # each turn pays for a start, and its writes may be real
    least_turn_s = 0.0
    output: Output | None = None

    def __init__(self, launch: Launch, timeout: float, log: Log) -> None:
        self.launch, self.timeout, self.log = launch, timeout, log
        self.turns: list[Turn] = []
        self.runs: list[CommandRun] = []
        self.latencies_s: list[float] = []
        self.startup_s: float | None = None

    @classmethod
    def await_builds(cls, sides: Sequence[Self]) -> None:
        """Nothing runs before a turn."""

    def warm_up(self) -> None:
        """Each turn starts cold."""

    def take_turn(self, number: int, turn_s: float) -> Turn:
        run = CommandRun(self.launch, self.timeout, self.log)
        if run.saved.spares_work and not run.counts_steps:  # its time holds a download
            run = CommandRun(self.launch, self.timeout, self.log)
        self._check_libraries(run.counters.libraries)
        check_reach(self.launch, run.events[0].read_back)
        started, steps, wall_s, cpu_s = self._steps(run) if run.counts_steps else self._whole(run)
        share = run.events[0].data_wait_share
        turn = Turn(
            number=number,
            started_at=time.time() - (time.monotonic() - started),
            steps=steps,
            items=steps,
            wall_s=wall_s,
            cpu_s=cpu_s,
            data_wait_s=None if share is None else share * wall_s,
        )
        self.turns.append(turn)
        self.runs.append(run)
        return turn

    def finish(self, is_sampled: bool) -> SideRecord:
        last = self.runs[-1]
        sums: dict[str, Any] = {
            name: total(getattr(run.counters, name) for run in self.runs) for name in SUMMED
        }
        ended = [copy.ending for run in self.runs for copy in run.copies if copy.ending]
        # A run too short to be sampled still leaves its largest process's peak with the kernel.
        peak_mb = max(run.memory_mb for run in self.runs) or max(
            (ending.largest_rss_mb for ending in ended), default=None
        )
        kept = min(len(self.latencies_s), LATENCIES_PER_ROUND)
        return SideRecord(
            turns=self.turns,
            counters=replace(last.counters, threads=[], **sums),
            read_back=last.events[0].read_back,
            watched=last.counters if is_sampled else None,
            latencies_s=random.Random(0).sample(self.latencies_s, kept),
            startup_s=self.startup_s,
            memory_mb=peak_mb,
            total_steps=sum(turn.steps for turn in self.turns),
            masks=self.launch.pinned,
            downloads_again=last.saved.missed,
        )

    def close(self) -> None:
        """Every run has cleaned up after itself."""

    def _whole(self, run: CommandRun) -> tuple[float, int, float, float]:
        endings = [copy.ending for copy in run.copies if copy.ending]
        started = min(ending.started for ending in endings)
        self.latencies_s += [ending.ended - ending.started for ending in endings]
        wall_s = max(ending.ended for ending in endings) - started
        return started, len(endings), wall_s, sum(ending.cpu_s for ending in endings)

    def _steps(self, run: CommandRun) -> tuple[float, int, float, float]:
        copies, work = run.step_times(), self.launch.work
        for times in copies:
            if len(times) < 2 or times[-1] - times[0] < LEAST_SPAN_S:
                what = f"lines that match {work.progress!r}" if work.progress else "optimizer steps"
                raise CellError(
                    f"saw {len(times)} {what}, and need two or more, some time apart; "
                    "raise `stop_after`, or set `progress` to a line that is printed at each step",
                    self.launch.side,
                )
            self.latencies_s += [after - before for before, after in itertools.pairwise(times)]
        steps = sum(len(times) - 1 for times in copies)
        # Copies start and stop at different moments, so it is their rates that add up.
        wall_s = steps / sum((len(times) - 1) / (times[-1] - times[0]) for times in copies)
        self.startup_s = max(times[0] for times in copies) - run.launched
        busy = run.counters.cores_busy
        return min(times[0] for times in copies), steps, wall_s, busy * wall_s

    def _check_libraries(self, libraries: Sequence[str]) -> None:
        if not libraries:
            return  # it ended before it could be looked at
        for setting, value in each_of(self.launch.layout.settings):
            setting.check_libraries(value, libraries)
