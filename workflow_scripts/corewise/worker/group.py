"""All the workers of one side, seen as one."""

from __future__ import annotations

import importlib
import random
from collections.abc import Sequence
from typing import Any, Protocol

from corewise.records.spec import Spec
from corewise.worker.door import LATENCIES_PER_TURN
from corewise.worker.measured_job import MeasuredJob
from corewise.worker.plain.stepper import split


class Crew(Protocol):
    size: int

    def each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        """Calls a method of every worker at once, and returns when the last has ended."""


class WorkerGroup:
    def start(self, spec: Spec) -> dict[str, Any]:
        """Build the workload in every worker, and make the untimed pass that gives its output."""
        mode = importlib.import_module(f"corewise.worker.modes.{spec.engine}")
        self.crew: Crew = mode.main(MeasuredJob(spec))
        firsts = self.crew.each("first", [()] * self.crew.size)
        self.lockstep: bool = firsts[0]["lockstep"]
        marks = [mark for first in firsts for mark in first["shard_marks"]]
        unsharded = len(set(marks)) < len(marks)
        step_s = max(first["first_step_s"] for first in firsts)
        return {
            "started": max(first["ready_at"] for first in firsts) - step_s,
            "wall_s": step_s,
            "steps": self._count([first["steps"] for first in firsts]),
            "outputs": [output for first in firsts for output in first["outputs"]],
            "score": firsts[0]["score"],
            "unsharded": unsharded,
            "loader_workers": firsts[0]["loader_workers"],
            "loader_backlog": firsts[0]["loader_backlog"],
        }

    def turn(self, steps: int, lead_in: int) -> dict[str, Any]:
        """Run `lead_in` untimed steps in each worker, then time `steps` shared among them all."""
        size = self.crew.size
        shares = [steps] * size if self.lockstep else split(steps, size)
        done = self.crew.each("turn", [(share, lead_in) for share in shares])
        working = [share for share in done if share["steps"]]
        latencies = [value for share in done for value in share["latencies_s"]]
        losses = [share["loss"] for share in working if share["loss"] is not None]
        waits = [share["data_wait_s"] for share in done]
        # The monotonic clock is the same for every process on a machine.
        started = min(share["started"] for share in working)
        return {
            "started": started,
            "wall_s": max(share["ended"] for share in working) - started,
            "steps": self._count([share["steps"] for share in done]),
            "untimed_steps": self._count([share["untimed_steps"] for share in done]),
            "items": sum(share["items"] for share in done),
            "data_wait_s": None if None in waits else sum(waits) / size,
            "loss": sum(losses) / len(losses) if losses else None,
            "latencies_s": random.Random(0).sample(
                latencies, min(len(latencies), LATENCIES_PER_TURN)
            ),
        }

    def examine(self, profiled_steps: int, replayed_steps: int) -> dict[str, Any]:
        return self.crew.each("examine", [(profiled_steps, replayed_steps)] * self.crew.size)[0]

    def read_back(self) -> dict[str, Any]:
        """Have every worker check that it runs as asked; return what the first one sees."""
        return self.crew.each("read_back", [()] * self.crew.size)[0]

    def _count(self, steps: list[int]) -> int:
        return steps[0] if self.lockstep else sum(steps)
