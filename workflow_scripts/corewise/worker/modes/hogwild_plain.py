"""Processes that share one model's weights, in a plain script."""

from __future__ import annotations

from typing import Any

from corewise.worker.modes.hogwild import weights_of
from corewise.worker.modes.processes_plain import run_processes
from corewise.worker.plain.building import build_workload, cpus_of
from corewise.worker.plain.measured import WORKERS
from corewise.worker.plain.shapes import MakeRepeat
from corewise.worker.plain.timing import time_steps


def run_sharing(rank: int, barrier: Any, make_repeat: MakeRepeat, shared: list[Any]) -> None:
    workload = build_workload(cpus_of(rank))
    for weight, common in zip(weights_of(workload["model"]), shared):
        weight.data = common
    time_steps(make_repeat(workload, rank), WORKERS, rank, barrier)


def main(make_repeat: MakeRepeat) -> None:
    model = build_workload(None)["model"].share_memory()
    run_processes(run_sharing, make_repeat, [weight.data for weight in weights_of(model)])
