"""The job that users are handed, but checked, and with workers that wait for their turns."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from corewise.records.errors import SkipError
from corewise.records.spec import Spec
from corewise.worker import enforce, native, observers, sandboxed
from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat, Stepper
from corewise.worker.task import Task, as_task, check_returned, find_function, seed
from corewise.worker.worker import Built, Worker


class MeasuredJob(Job):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.spec = spec
        if spec.is_forked:  # its fork server has done what a forkserver would
            self.usual_start_method = "fork"

    def build(self, mask: list[int] | None) -> Task:
        sandboxed.install_if_asked()
        observers.install_if_asked()
        cpus = len(mask or os.sched_getaffinity(0))
        self.built = Built(cpus, cpus, self.overrides)
        task = super().build(mask)
        self.built.pools = list(native.thread_counts())
        sys.stdout.flush()
        return task

    def before_build(self, torch: Any) -> None:
        self.built.cpus_after_import = len(os.sched_getaffinity(0))
        enforce.before_build(self.spec.settings)

    def call_workload(self) -> Task:
        if self.spec.is_forked and self.spec.native_threads is not None:
            native.set_threads(self.spec.native_threads)  # what the variables would have done
        self.function = find_function(self.spec.use)
        seed()
        self.arguments = self.spec.params | enforce.arguments(self.spec.settings, self.function)
        returned = self.function(**self.arguments)
        check_returned(returned)
        return as_task(returned)

    def after_build(self, task: Task) -> None:
        enforce.after_build(self.spec.settings, task, self.arguments)
        self.around_forward = enforce.around_forward(self.spec.settings)

    def after_optimizer(self, optimizer: Any) -> None:
        enforce.after_optimizer(self.spec.settings, optimizer)

    def stepper(self, task: Task, seat: Seat) -> Stepper:
        if task.batch_size % seat.parts:
            raise SkipError(f"{seat.size} ranks cannot share a batch of {task.batch_size} equally")
        return super().stepper(task, seat)

    def work(self, stepper: Stepper) -> Worker:
        return Worker(self.spec, self.built, stepper)

    def run_all(self, kind: Any, barrier: Any, function: Callable[..., Any], *given: Any) -> Any:
        """Imported on demand, so that a plain loop does not pay for multiprocessing."""
        from corewise.worker.crews import Processes, Threads

        seats = [Seat(rank, self.spec.workers, barrier) for rank in range(self.spec.workers)]
        crew = Threads if kind is threading.Thread else Processes
        return crew(kind, function, [(self, seat, *given) for seat in seats])
