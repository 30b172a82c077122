"""Python threads that share one build of the workload."""

from __future__ import annotations

import os
import threading
from typing import Any

from corewise.worker.native import set_threads
from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat
from corewise.worker.task import Task


def run_thread(job: Job, seat: Seat, task: Task) -> Any:
    """Affinity and OpenMP's thread count both belong to the calling thread."""
    if mask := job.cpus_of(seat.rank):
        os.sched_setaffinity(0, mask)
    if job.setup.native_threads is not None:
        set_threads(job.setup.native_threads)
    return job.work(job.stepper(task, seat))


def main(job: Job) -> Any:
    masks = job.setup.masks
    task = job.build(sorted({cpu for mask in masks for cpu in mask}) if masks else None)
    return job.run_all(threading.Thread, threading.Barrier(job.setup.workers), run_thread, task)
