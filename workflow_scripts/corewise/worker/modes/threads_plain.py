"""Python threads that share one build, in a plain script."""

from __future__ import annotations

import os
import threading

from corewise.worker.native import set_threads
from corewise.worker.plain.building import build_workload
from corewise.worker.plain.measured import CPUS, NATIVE_THREADS, WORKERS
from corewise.worker.plain.shapes import MakeRepeat
from corewise.worker.plain.timing import run_all, time_steps


def main(make_repeat: MakeRepeat) -> None:
    everywhere = sorted({cpu for mask in CPUS for cpu in mask}) if CPUS else None
    workload = build_workload(everywhere)
    barrier = threading.Barrier(WORKERS)

    def run_thread(rank: int) -> None:
        # Affinity and OpenMP's thread count both belong to the calling thread.
        if CPUS:
            os.sched_setaffinity(0, CPUS[rank])
        if NATIVE_THREADS is not None:
            set_threads(NATIVE_THREADS)
        time_steps(make_repeat(workload, rank), WORKERS, rank, barrier)

    run_all([threading.Thread(target=run_thread, args=(rank,)) for rank in range(WORKERS)])
