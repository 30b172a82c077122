"""Python threads that share one build of the workload."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Sequence
from typing import Any

from corewise.records.spec import Spec
from corewise.worker import native
from corewise.worker.build import Built, build
from corewise.worker.worker import Worker


class Threads:
    lockstep = False

    def __init__(self, spec: Spec) -> None:
        self.size = spec.workers
        everywhere = sorted({cpu for mask in spec.masks for cpu in mask}) if spec.masks else None
        built = build(spec, everywhere)
        self.barrier = threading.Barrier(self.size)
        self.inboxes: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in range(self.size)]
        self.outbox: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        for rank in range(self.size):
            threading.Thread(target=self._serve, args=(spec, built, rank), daemon=True).start()

    def each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        for inbox, own in zip(self.inboxes, arguments):
            inbox.put((method, own))
        results = {}
        for _ in range(self.size):
            rank, result = self.outbox.get()
            if isinstance(result, BaseException):
                raise result
            results[rank] = result
        return [results[rank] for rank in range(self.size)]

    def _serve(self, spec: Spec, built: Built, rank: int) -> None:
        try:
            # Affinity and OpenMP's thread count both belong to the calling thread.
            if spec.masks:
                os.sched_setaffinity(0, spec.masks[rank])
            if spec.native_threads is not None:
                native.set_threads(spec.native_threads)
            worker = Worker(spec, built, rank, self.size, self.barrier)
            while True:
                method, arguments = self.inboxes[rank].get()
                self.outbox.put((rank, getattr(worker, method)(*arguments)))
        except BaseException as error:
            self.outbox.put((rank, error))
