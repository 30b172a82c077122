"""Processes that each build the workload for themselves.

This process only coordinates. Children come from a process that has imported torch and run
nothing, because a child forked after a threaded op hangs in its next one: from a forkserver, or
from this one if an importer made it.
"""

from __future__ import annotations

import faulthandler
import multiprocessing
import multiprocessing.connection
import signal
from collections.abc import Sequence
from typing import Any

from corewise.records.errors import BY_STATUS, CellError
from corewise.records.spec import Spec
from corewise.worker.build import build
from corewise.worker.refusals import describe_exit, refusal
from corewise.worker.worker import Worker

# When a rank dies its peers fail too; this is long enough to see which came first.
DEATH_GRACE_S = 0.2


class Processes:
    lockstep = False

    def __init__(self, spec: Spec) -> None:
        self.size = spec.workers
        usual_method = "fork" if spec.is_forked else "forkserver"
        context: Any = multiprocessing.get_context(spec.start_method or usual_method)
        # Left as the user has it, the workload must be the first to import them: it may set
        # their variables just before.
        context.set_forkserver_preload([] if spec.native_threads is None else spec.preload)
        # Kept for the children's sake: a semaphore disappears with its last reference here.
        self.barrier, self.queue = context.Barrier(self.size), context.SimpleQueue()
        self.pipes, self.children = [], []
        for rank in range(self.size):
            ours, theirs = context.Pipe()
            child = context.Process(
                target=self.serve, args=(spec, rank, theirs, self.barrier, self.queue)
            )
            child.start()
            theirs.close()
            self.pipes.append(ours)
            self.children.append(child)

    @classmethod
    def make_worker(cls, spec: Spec, rank: int, barrier: Any, queue: Any) -> Worker:
        built = build(spec, spec.masks[rank] if spec.masks else None)
        return Worker(spec, built, rank, spec.workers, barrier)

    @classmethod
    def serve(cls, spec: Spec, rank: int, pipe: Any, barrier: Any, queue: Any) -> None:
        faulthandler.enable()
        try:
            method, arguments = pipe.recv()
            worker = cls.make_worker(spec, rank, barrier, queue)
            while True:
                pipe.send({"result": getattr(worker, method)(*arguments)})
                method, arguments = pipe.recv()
        except BaseException as error:
            pipe.send({"refusal": refusal(error)})
            signal.pause()  # to leave now would look like a crash, and fail the other ranks

    def each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        sentinels = [child.sentinel for child in self.children]
        results: dict[int, dict[str, Any]] = {}
        try:
            for pipe, own in zip(self.pipes, arguments):
                pipe.send((method, own))
            while len(results) < self.size:
                for ready in multiprocessing.connection.wait([*self.pipes, *sentinels]):
                    if ready in sentinels:
                        self._raise_if_any_died()
                    reply = self.pipes[self.pipes.index(ready)].recv()
                    if "refusal" in reply:
                        self._raise_if_any_died()
                        raise BY_STATUS[reply["refusal"]["status"]](reply["refusal"]["reason"])
                    results[self.pipes.index(ready)] = reply["result"]
        except (EOFError, OSError):
            self._raise_if_any_died()
            raise
        return [results[rank] for rank in range(self.size)]

    def _raise_if_any_died(self) -> None:
        sentinels = [child.sentinel for child in self.children]
        for sentinel in multiprocessing.connection.wait(sentinels, DEATH_GRACE_S):
            rank = sentinels.index(sentinel)
            self.children[rank].join(1)
            raise CellError(f"worker {rank} {describe_exit(self.children[rank].exitcode or 0)}")
