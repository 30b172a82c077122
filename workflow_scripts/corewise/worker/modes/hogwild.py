"""Processes that share one model's weights and update them without a lock."""

from __future__ import annotations

from typing import Any

from corewise.records.spec import Spec
from corewise.worker.build import build
from corewise.worker.modes.processes import Processes
from corewise.worker.worker import Worker


def weights_of(model: Any) -> list[Any]:
    return [*model.parameters(), *model.buffers()]


class Hogwild(Processes):
    @classmethod
    def make_worker(cls, spec: Spec, rank: int, barrier: Any, queue: Any) -> Worker:
        built = build(spec, spec.masks[rank] if spec.masks else None)
        model = built.task.model
        weights = weights_of(model)
        if rank == 0:
            model.share_memory()
            for _ in range(spec.workers - 1):
                queue.put([weight.data for weight in weights])
        else:
            for weight, shared in zip(weights, queue.get()):
                weight.data = shared
        worker = Worker(spec, built, rank, spec.workers, barrier)
        barrier.wait()
        return worker
