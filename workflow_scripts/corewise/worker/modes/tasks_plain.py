"""Several asyncio tasks on one event loop, in a plain script."""

from __future__ import annotations

from corewise.worker.plain.building import build_workload, cpus_of
from corewise.worker.plain.measured import WORKERS
from corewise.worker.plain.shapes import MakeRepeat
from corewise.worker.plain.timing import time_steps


def main(make_repeat: MakeRepeat) -> None:
    workload = build_workload(cpus_of(0))
    workload["step"] = workload.get("async_step") or workload["step"]
    workload["tasks"] = WORKERS
    time_steps(make_repeat(workload, 0), WORKERS)
