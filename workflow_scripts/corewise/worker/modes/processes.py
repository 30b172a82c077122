"""Processes that each build the workload for themselves."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from typing import Any

from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat


def context_of(job: Job) -> Any:
    """Children come from a process that has run nothing: a fork after a threaded op would hang."""
    setup = job.setup
    context = multiprocessing.get_context(setup.start_method or job.usual_start_method)
    # A workload that chooses its own threads may set their variables just before its imports.
    context.set_forkserver_preload([] if setup.native_threads is None else setup.preload)
    return context


def run_processes(job: Job, function: Callable[..., Any], *given: Any) -> Any:
    context = context_of(job)
    return job.run_all(context.Process, context.Barrier(job.setup.workers), function, *given)


def run_process(job: Job, seat: Seat) -> Any:
    return job.work(job.stepper(job.build(job.cpus_of(seat.rank)), seat))


def main(job: Job) -> Any:
    return run_processes(job, run_process)
