"""Workers in threads or processes, each of which calls its own methods when it is told to.

Each is made by `function(*arguments)`, with its own item of `all_arguments`.
"""

from __future__ import annotations

import faulthandler
import multiprocessing.connection
import queue
import signal
from collections.abc import Callable, Sequence
from typing import Any

from corewise.records.errors import BY_STATUS, CellError
from corewise.worker.refusals import describe_exit, refusal

Arguments = Sequence[tuple[Any, ...]]
# When a rank dies its peers fail too; this is long enough to see which came first.
DEATH_GRACE_S = 0.2


class Threads:
    def __init__(self, kind: Any, function: Callable[..., Any], all_arguments: Arguments) -> None:
        self.size = len(all_arguments)
        self.inboxes: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in all_arguments]
        self.outbox: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        for rank, arguments in enumerate(all_arguments):
            kind(target=self._serve, args=(rank, function, arguments), daemon=True).start()

    def each(self, method: str, arguments: Arguments) -> list[dict[str, Any]]:
        for inbox, own in zip(self.inboxes, arguments):
            inbox.put((method, own))
        results = {}
        for _ in range(self.size):
            rank, result = self.outbox.get()
            if isinstance(result, BaseException):
                raise result
            results[rank] = result
        return [results[rank] for rank in range(self.size)]

    def _serve(self, rank: int, function: Callable[..., Any], given: tuple[Any, ...]) -> None:
        try:
            worker = function(*given)
            while True:
                method, arguments = self.inboxes[rank].get()
                self.outbox.put((rank, getattr(worker, method)(*arguments)))
        except BaseException as error:
            self.outbox.put((rank, error))


class Processes:
    def __init__(self, kind: Any, function: Callable[..., Any], all_arguments: Arguments) -> None:
        self.size = len(all_arguments)
        # Kept for the children's sake: a semaphore disappears with its last reference here.
        self.all_arguments = all_arguments
        self.pipes: list[Any] = []
        self.children: list[Any] = []
        for arguments in all_arguments:
            ours, theirs = multiprocessing.connection.Pipe()
            child = kind(target=self.serve, args=(theirs, function, arguments))
            child.start()
            theirs.close()
            self.pipes.append(ours)
            self.children.append(child)

    @staticmethod
    def serve(pipe: Any, function: Callable[..., Any], given: tuple[Any, ...]) -> None:
        faulthandler.enable()
        try:
            method, arguments = pipe.recv()
            worker = function(*given)
            while True:
                pipe.send({"result": getattr(worker, method)(*arguments)})
                method, arguments = pipe.recv()
        except BaseException as error:
            pipe.send({"refusal": refusal(error)})
            signal.pause()  # to leave now would look like a crash, and fail the other ranks

    def each(self, method: str, arguments: Arguments) -> list[dict[str, Any]]:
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
