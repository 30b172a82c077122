"""Builds a workload and times it. A mode says in which threads and processes that happens."""

from __future__ import annotations

import importlib
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from corewise.records.spec import Setup
from corewise.worker.imports import after_import
from corewise.worker.native import set_affinity, set_threads
from corewise.worker.plain.stepper import Seat, Stepper
from corewise.worker.task import SEEDERS, Task, as_task


class Job:
    """A subclass puts the changes in, before and after the build."""

    usual_steps = 1
    usual_start_method = "forkserver"
    around_forward: Callable[[], Any] | None = None

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.overrides: list[str] = []
        """What variables alone did not achieve, and a call did."""

    def before_build(self, torch: Any) -> None:
        """As soon as the workload has imported torch. It may set variables just before."""

    def after_build(self, task: Task) -> None:
        """It may replace the model."""

    def after_optimizer(self, optimizer: Any) -> None:
        """Before its first step."""

    def batches(self, task: Task, seat: Seat) -> Iterator[Any]:
        return iter(())

    def call_workload(self) -> Task:
        source, _, name = self.setup.use.rpartition(":")
        folder, module = os.path.split(os.path.expanduser(source.removesuffix(".py")))
        sys.path[:0] = [folder, "."]
        return as_task(getattr(importlib.import_module(module), name)(**self.setup.params))

    def cpus_of(self, rank: int) -> list[int] | None:
        return self.setup.masks[rank] if self.setup.masks else None

    def build(self, mask: list[int] | None) -> Task:
        """`mask` is where this process must run, or None to leave that to the workload."""
        if mask is not None:
            set_affinity(mask)
        after_import("torch", self.before_build)
        random.seed(0)
        for library, seeder in SEEDERS.items():
            after_import(library, seeder)
        task = self.call_workload()
        if mask is not None and os.sched_getaffinity(0) != set(mask):
            set_affinity(mask)
            self.overrides.append("affinity")
        if self.setup.native_threads is not None:
            self.overrides += set_threads(self.setup.native_threads)
        if task.shape != "steps" and hasattr(task.model, "train"):
            task.model.train(task.shape == "training")
        self.after_build(task)
        return task

    def stepper(self, task: Task, seat: Seat) -> Stepper:
        stepper = Stepper(task, seat, self.batches(task, seat), self.around_forward)
        if task.shape == "training":
            stepper.optimizer = task.optimizer(task.model.parameters())
            self.after_optimizer(stepper.optimizer)
        return stepper

    def work(self, stepper: Stepper) -> Any:
        """Every worker calls this, and the first one prints the rate of all."""
        seat = stepper.seat
        steps = int(sys.argv[1]) if len(sys.argv) > 1 else self.usual_steps
        stepper.run(stepper.tasks * (steps // 10 + 2))  # warm-up
        seat.meet()
        started = time.perf_counter()
        stepper.run(stepper.tasks * steps)
        seat.meet()
        if seat.rank == 0:
            print(f"{seat.size * stepper.items() / (time.perf_counter() - started):.6g} items/s")

    def run_all(self, kind: Any, barrier: Any, function: Callable[..., Any], *given: Any) -> Any:
        """Each worker, a thread or a process, calls `function(job, seat, *given)`."""
        size = self.setup.workers
        seats = [Seat(rank, size, barrier) for rank in range(size)]
        workers = [kind(target=function, args=(self, seat, *given)) for seat in seats]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
