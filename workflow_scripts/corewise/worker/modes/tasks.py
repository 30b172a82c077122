"""Several asyncio tasks on one event loop. A step that blocks holds them all up."""

from __future__ import annotations

from typing import Any

from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat


def main(job: Job) -> Any:
    task = job.build(job.cpus_of(0))
    stepper = job.stepper(task, Seat())
    stepper.step, stepper.tasks = task.async_step or task.step, job.setup.workers
    stepper.open_event_loop()
    return job.work(stepper)
