"""Processes that share one model's weights and update them without a lock."""

from __future__ import annotations

from typing import Any

from corewise.worker.modes.processes import context_of, run_processes
from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat


def run_sharing(job: Job, seat: Seat, queue: Any) -> Any:
    task = job.build(job.cpus_of(seat.rank))
    weights = [*task.model.parameters(), *task.model.buffers()]
    if seat.rank == 0:
        task.model.share_memory()
        for _ in range(seat.size - 1):
            queue.put([weight.data for weight in weights])
    else:
        for weight, shared in zip(weights, queue.get()):
            weight.data = shared
    stepper = job.stepper(task, seat)
    seat.meet()
    return job.work(stepper)


def main(job: Job) -> Any:
    return run_processes(job, run_sharing, context_of(job).SimpleQueue())
