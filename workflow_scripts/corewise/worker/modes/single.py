"""One worker in the main thread: serial, intra_op and dataloader."""

from __future__ import annotations

from typing import Any

from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat


def main(job: Job) -> Any:
    return job.work(job.stepper(job.build(job.cpus_of(0)), Seat()))
