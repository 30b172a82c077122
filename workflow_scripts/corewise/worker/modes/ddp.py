"""Processes that each take a part of every batch, and average their gradients."""

from __future__ import annotations

import importlib
import os
import tempfile
from typing import Any

from corewise.records.errors import SkipError
from corewise.records.spec import Spec
from corewise.worker.build import build
from corewise.worker.modes.processes import Processes
from corewise.worker.worker import Worker


class Rank(Worker):
    lockstep = True

    def join_others(self) -> None:
        import torch

        if self.task.batch_size % self.size:
            raise SkipError(
                f"{self.size} ranks cannot share a batch of {self.task.batch_size} equally"
            )
        self.stepper.parts = self.size
        self.stepper.model = torch.nn.parallel.DistributedDataParallel(self.task.model)


class Ddp(Processes):
    lockstep = True

    @classmethod
    def make_worker(cls, spec: Spec, rank: int, barrier: Any, queue: Any) -> Worker:
        distributed = importlib.import_module("torch.distributed")

        # Before the build, so that an iterable dataset can ask for its rank. The ranks meet
        # through a file and talk over loopback: no port is open to the network.
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = distributed.FileStore(os.path.join(tempfile.gettempdir(), "ddp"), spec.workers)
        distributed.init_process_group("gloo", store=store, rank=rank, world_size=spec.workers)
        built = build(spec, spec.masks[rank] if spec.masks else None)
        return Rank(spec, built, rank, spec.workers, barrier)
