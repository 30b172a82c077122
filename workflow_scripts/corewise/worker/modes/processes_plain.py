"""Processes that each build the workload for themselves, in a plain script."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from typing import Any

from corewise.worker.plain.building import build_workload, cpus_of
from corewise.worker.plain.measured import PRELOAD, START_METHOD, WORKERS
from corewise.worker.plain.shapes import MakeRepeat
from corewise.worker.plain.timing import run_all, time_steps


def run_processes(function: Callable[..., None], *arguments: Any) -> None:
    """Each process calls `function(rank, barrier, *arguments)`."""
    context: Any = multiprocessing.get_context(START_METHOD or "forkserver")
    context.set_forkserver_preload(PRELOAD)
    barrier = context.Barrier(WORKERS)
    ranks = range(WORKERS)
    run_all([context.Process(target=function, args=(rank, barrier, *arguments)) for rank in ranks])


def run_process(rank: int, barrier: Any, make_repeat: MakeRepeat) -> None:
    time_steps(make_repeat(build_workload(cpus_of(rank)), rank), WORKERS, rank, barrier)


def main(make_repeat: MakeRepeat) -> None:
    run_processes(run_process, make_repeat)
