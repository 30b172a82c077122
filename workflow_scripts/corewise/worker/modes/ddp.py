"""Processes that each take a part of every batch, and average their gradients."""

from __future__ import annotations

import importlib
import os
import tempfile
from dataclasses import replace
from typing import Any

from corewise.worker.modes.processes import run_processes
from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat


def run_rank(job: Job, seat: Seat, meeting_file: str) -> Any:
    import torch

    # Before the build, so that an iterable dataset can ask for its rank. The ranks meet through a
    # file and talk over loopback: no port is open to the network.
    distributed = importlib.import_module("torch.distributed")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    store = distributed.FileStore(meeting_file, seat.size)
    distributed.init_process_group("gloo", store=store, rank=seat.rank, world_size=seat.size)
    stepper = job.stepper(job.build(job.cpus_of(seat.rank)), replace(seat, lockstep=True))
    stepper.model = torch.nn.parallel.DistributedDataParallel(stepper.model)
    return job.work(stepper)


def main(job: Job) -> Any:
    with tempfile.NamedTemporaryFile(delete=False) as meeting:  # the last rank to end deletes it
        return run_processes(job, run_rank, meeting.name)
