"""Measures one round of one cell against its baseline."""

import contextlib
import itertools
import math
import time
from dataclasses import replace
from pathlib import Path

from corewise.measure import failures, turns
from corewise.measure.launch import Launch, prepare
from corewise.measure.log import Log
from corewise.measure.machine import available_memory_mb
from corewise.measure.outputs import compare
from corewise.measure.pace import Pace
from corewise.measure.pausing import without_a_pause
from corewise.measure.target import Comparison, Side
from corewise.records.errors import RefusalError
from corewise.records.machine import Host
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.records.storage import digest
from corewise.records.work import Work

# The survey's peak is one build and two steps; allocators and loader workers add to it.
MEMORY_MARGIN = 1.15


def luck(work: Work, order: Order, number: int) -> int:
    """The seed of a round's heaps and hashes.

    Rounds sample the luck of a launch. Both sides share it, so that it cancels as far as they are
    alike; so do all cells in the same round, so that a lucky baseline does not reorder them.
    """
    return int(digest([work.key, order.stage == "confirm", number])[:8], 16)


class Supervisor:
    def __init__(
        self, comparison: Comparison, number: int, host: Host, cache: Path | None = None
    ) -> None:
        self.comparison, self.number, self.host, self.cache = comparison, number, host, cache
        self.order, self.work = comparison.order, comparison.challenger.target.work
        self.contenders = {"baseline": comparison.baseline, "cell": comparison.challenger}
        quota = host.machine.quota
        self.pace = Pace.of(self.work, self.order, quota is not None and quota < host.machine.cpus)

    def measure(self) -> Round:
        """Whatever the workload does, this returns a record and leaves no process behind."""
        return without_a_pause(self._try)

    def log_text(self) -> str:
        texts = {name: log.text() for name, log in self.logs.items()}
        joined = "".join(f"--- {name}\n{text}\n" for name, text in texts.items() if text)
        return failures.without_secrets(joined, self.work)

    def _try(self) -> Round:
        self.logs = {name: Log() for name in self.contenders}
        began = time.monotonic()
        try:
            seed = luck(self.work, self.order, self.number)
            launches = [
                prepare(contender, self.host, self.cache, seed, name)
                for name, contender in self.contenders.items()
            ]
            fit_together = self.comparison.memory_mb * MEMORY_MARGIN <= available_memory_mb()
            with contextlib.ExitStack() as self.stack:
                result = self._together(launches) if fit_together else self._in_sequence(launches)
        except RefusalError as error:
            result = self._refused(error)
        return replace(result, elapsed_s=time.monotonic() - began)

    def _refused(self, error: RefusalError) -> Round:
        work = self.contenders[error.side].target.work
        reason, tail = failures.describe(error, self.logs[error.side].text(), work)
        if error.side == "baseline":
            reason = f"in the {self.order.against} baseline, {reason}"
        return Round(self.number, self.host.machine, error.status, reason, log_tail=tail)

    def _start(self, launch: Launch) -> Side:
        timeout = min(launch.work.timeout, self.order.timeout or math.inf)
        target = self.contenders[launch.side].target
        side = target.start_side(launch, self.pace, timeout, self.logs[launch.side])
        self.stack.callback(side.close)
        return side

    def _together(self, launches: list[Launch]) -> Round:
        sides = [self._start(launch) for launch in launches]
        for _, group in itertools.groupby(sides, type):
            alike = list(group)
            alike[0].get_ready(alike)
        turns.alternate(sides, self.pace, self.number)
        baseline, cell = sides
        baseline_record = replace(baseline.finish(is_sampled=False), memory_mb=None)
        baseline.close()
        return Round(
            self.number,
            self.host.machine,
            "ok",
            baseline=baseline_record,
            cell=cell.finish(self.order.is_sampled),
            output_error=compare(baseline.output, cell.output),
        )

    def _in_sequence(self, launches: list[Launch]) -> Round:
        outputs, records, turn = {}, {}, 1
        for launch in launches if self.number % 2 else reversed(launches):
            side = self._start(launch)
            side.get_ready([side])
            turn = turns.alone(side, self.pace, turn)
            records[launch.side] = side.finish(self.order.is_sampled and launch.side == "cell")
            outputs[launch.side] = side.output
            side.close()
        return Round(
            self.number,
            self.host.machine,
            "ok",
            baseline=records["baseline"],
            cell=records["cell"],
            output_error=compare(outputs["baseline"], outputs["cell"]),
            paired=False,
        )
