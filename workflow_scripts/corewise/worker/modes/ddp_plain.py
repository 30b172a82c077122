"""Processes that each take a part of every batch, in a plain script."""

from __future__ import annotations

import importlib
import os
import tempfile
from typing import Any

from corewise.worker.modes.processes_plain import run_processes
from corewise.worker.plain.building import build_workload, cpus_of
from corewise.worker.plain.measured import WORKERS
from corewise.worker.plain.shapes import MakeRepeat
from corewise.worker.plain.timing import time_steps


def run_rank(rank: int, barrier: Any, make_repeat: MakeRepeat, meeting_file: str) -> None:
    import torch

    distributed = importlib.import_module("torch.distributed")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    store = distributed.FileStore(meeting_file, WORKERS)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=WORKERS)
    workload = build_workload(cpus_of(rank))
    workload["model"] = torch.nn.parallel.DistributedDataParallel(workload["model"])
    workload["batch_size"] //= WORKERS
    time_steps(make_repeat(workload, rank), 1, rank, barrier)


def main(make_repeat: MakeRepeat) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_processes(run_rank, make_repeat, os.path.join(folder, "ranks"))
