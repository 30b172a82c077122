"""Measures one round of one cell against its baseline."""

import contextlib
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from corewise.measure import failures, turns
from corewise.measure.command_side import CommandSide
from corewise.measure.function_side import FunctionSide
from corewise.measure.launch import Launch, prepare
from corewise.measure.log import Log
from corewise.measure.machine import available_memory_mb
from corewise.measure.pausing import without_a_pause
from corewise.measure.records import UNLIKE, Host, Round
from corewise.plan.cells import Order, Work, digest
from corewise.plan.pace import Pace, processes
from corewise.worker.spec import CellError, SkipError
from corewise.worker.values import Output

# The survey's peak is one build and two steps; allocators and loader workers add to it.
MEMORY_MARGIN = 1.15


def compare(baseline: Output | None, cell: Output | None) -> float | None:
    """None if there was nothing to compare."""
    if baseline is None or cell is None or not (baseline.numbers or cell.numbers):
        return None
    if (baseline.shapes, baseline.not_finite) != (cell.shapes, cell.not_finite):
        return UNLIKE
    return output_error(baseline.numbers, cell.numbers)


def output_error(baseline: list[float] | None, cell: list[float] | None) -> float | None:
    """The relative L2 difference."""
    if baseline is None or cell is None:
        return None
    if len(baseline) != len(cell) or all(map(math.isnan, cell)):
        return UNLIKE
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(baseline, cell, strict=True)
        if math.isfinite(ours) or str(ours) != str(theirs)
    ]
    difference = math.hypot(*(ours - theirs for ours, theirs in pairs))
    error = difference / (math.hypot(*(ours for ours, _ in pairs)) or 1.0)
    return min(error, UNLIKE) if math.isfinite(error) else UNLIKE


def fit_together(work: Work, order: Order, available_mb: float) -> bool:
    copies = processes(work, order.cell) + processes(work, order.baseline(work))
    return copies * work.profile.memory_mb * MEMORY_MARGIN <= available_mb


def luck(work: Work, order: Order, number: int) -> int:
    """The seed of a round's heaps and hashes.

    Rounds sample the luck of a launch. Both sides share it, so that it cancels as far as they are
    alike; so do all cells in the same round, so that a lucky baseline does not reorder them.
    """
    return int(digest([work.key, order.stage == "confirm", number])[:8], 16)


class Supervisor:
    def __init__(
        self, work: Work, order: Order, number: int, host: Host, cache: Path | None = None
    ) -> None:
        self.work, self.order, self.number, self.host, self.cache = work, order, number, host, cache
        self.names = [f"in the {order.against} baseline, ", ""]
        quota = host.machine.quota
        self.pace = Pace.of(work, order, quota is not None and quota < host.machine.cpus)
        self.side_class: Any = FunctionSide if work.command is None else CommandSide
        self.watch = order.cell.mode == "default" and order.stage == "matrix"

    def measure(self) -> Round:
        """Whatever the workload does, this returns a record and leaves no process behind."""
        return without_a_pause(self._try)

    def _try(self) -> Round:
        self.logs = [Log(), Log()]
        began = time.monotonic()
        try:
            cells = (self.order.baseline(self.work), self.order.cell)
            seed = luck(self.work, self.order, self.number)
            launches = [prepare(self.work, cell, self.host, self.cache, seed) for cell in cells]
            paired = fit_together(self.work, self.order, available_memory_mb())
            with contextlib.ExitStack() as self.stack:
                result = self._together(launches) if paired else self._in_sequence(launches)
        except (CellError, SkipError) as error:
            status = "skipped" if isinstance(error, SkipError) else "failed"
            culprit = self.logs[0 if str(error).startswith(self.names[0]) else 1]
            reason, tail = failures.describe(error, culprit.text(), self.work)
            result = Round(self.number, self.host.machine, status, reason, log_tail=tail)
        return replace(result, elapsed_s=time.monotonic() - began)

    def log_text(self) -> str:
        texts = zip(("baseline", "cell"), (log.text() for log in self.logs), strict=True)
        joined = "".join(f"--- {name}\n{text}\n" for name, text in texts if text)
        return failures.without_secrets(joined, self.work)

    def _start(self, index: int, launch: Launch) -> Any:
        timeout = min(self.work.timeout, self.order.timeout or math.inf)
        side = self.side_class(self.names[index], launch, self.pace, timeout, self.logs[index])
        self.stack.callback(side.close)
        return side

    def _together(self, launches: list[Launch]) -> Round:
        sides = [self._start(index, launch) for index, launch in enumerate(launches)]
        self.side_class.get_ready(sides)
        turns.alternate(sides, self.pace, self.number)
        baseline = replace(sides[0].finish(False), memory_mb=None)
        sides[0].close()
        return self._record(sides, [baseline, sides[1].finish(self.watch)], paired=True)

    def _in_sequence(self, launches: list[Launch]) -> Round:
        sides, records, number = {}, {}, 1
        for index in (0, 1) if self.number % 2 else (1, 0):
            side = sides[index] = self._start(index, launches[index])
            self.side_class.get_ready([side])
            number = turns.alone(side, self.pace, number)
            records[index] = side.finish(self.watch and index == 1)
            side.close()
        return self._record([sides[0], sides[1]], [records[0], records[1]], paired=False)

    def _record(self, sides: list[Any], records: list[Any], paired: bool) -> Round:
        return Round(
            self.number,
            self.host.machine,
            "ok",
            baseline=records[0],
            cell=records[1],
            output_error=compare(sides[0].output, sides[1].output),
            paired=paired,
        )
