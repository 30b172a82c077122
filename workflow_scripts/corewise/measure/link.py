"""The supervisor's end of a function's worker, and the wait for any side's answer."""

import json
import os
import select
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from corewise.measure.doorway import Doorway
from corewise.measure.launch import Launch
from corewise.processes import piped_input
from corewise.processes.log import Log
from corewise.processes.tree import Tree
from corewise.processes.view import with_real_paths
from corewise.records.errors import BY_STATUS, CellError, OutOfTimeError, RefusalError
from corewise.system.pausing import raise_if_paused
from corewise.worker.refusals import describe_exit

WORKER = Path(__file__).parent.parent / "worker"
SAMPLE_EVERY_S = 0.008


def start_tree(
    tree: Tree,
    launch: Launch,
    argv: Sequence[str],
    env: Mapping[str, str],
    output: tuple[int, int],
    cpus: Sequence[int] = (),
) -> None:
    work = launch.work
    timeout = max(0, min(work.timeout, launch.deadline - time.monotonic()))
    try:
        tree.start(argv, env, work.folder, output, cpus, launch.importer, timeout)
    except CellError:
        if time.monotonic() > launch.deadline:
            raise OutOfTimeError("the budget ran out during its imports") from None
        raise


class Link:
    def __init__(self, launch: Launch, log: Log) -> None:
        self.side, self.log, self.deadline = launch.side, log, launch.deadline
        self.door = Doorway()
        self.output, their_output = os.pipe()
        self.is_open = True
        self.reply: dict[str, Any] | None = None
        self.tree = Tree(launch.view, launch.work.network)
        argv = [launch.executable, str(WORKER / "main.py"), self.door.address]
        try:
            start_tree(self.tree, launch, argv, launch.env, (self.output, their_output))
        except RefusalError:
            self.close()
            raise
        finally:
            os.close(their_output)
        self.launched = time.monotonic() - self.tree.import_s
        """When a new interpreter would have had to start."""

    def send(self, request: str, /, **arguments: Any) -> None:
        self.door.send([request, arguments])

    @property
    def descriptors(self) -> list[int]:
        return [*self.door.descriptors, *([self.output] if self.is_open else []), self.tree.status]

    def read(self, fd: int) -> None:
        if fd == self.tree.status:
            raise CellError(f"the workload {describe_exit(self.tree.ending().code)}", self.side)
        if fd == self.output:
            self.is_open = bool(self.log.drain(fd))
        elif line := self.door.read(self.tree.pids):
            self.reply = self._parse(line)

    def take_reply(self) -> dict[str, Any]:
        reply, self.reply = self.reply, None
        return reply or {}

    def _parse(self, line: bytes) -> dict[str, Any]:
        reply = json.loads(with_real_paths(line))
        if piped_input.was_read(self.tree.keeper):
            raise CellError(piped_input.REFUSAL, self.side)
        if "refusal" in reply:
            raise BY_STATUS[reply["refusal"]["status"]](reply["refusal"]["reason"], self.side)
        return dict(reply["result"])

    def close(self) -> None:
        if self.output >= 0:
            # Before the kill: what comes after is only multiprocessing's complaint about it.
            self.log.drain_waiting(self.output)
            self.tree.close()
            self.door.close()
            os.close(self.output)
            self.output = -1


class Answering(Protocol):
    side: str
    deadline: float
    reply: dict[str, Any] | None

    @property
    def descriptors(self) -> list[int]: ...

    def read(self, fd: int) -> None: ...

    def take_reply(self) -> dict[str, Any]: ...


def replies(
    links: Sequence[Answering], timeout: float, doing: str, sample: Callable[[], None] | None = None
) -> list[dict[str, Any]]:
    """Sleep until each link has answered; a death, a refusal or the timeout raises at once.

    The answers of the other links are then kept for the next call.
    """
    deadline = time.monotonic() + timeout
    out_of_budget = min(link.deadline for link in links)
    next_sample = time.monotonic() + SAMPLE_EVERY_S
    while waiting := [link for link in links if link.reply is None]:
        raise_if_paused()
        if time.monotonic() > out_of_budget:
            raise OutOfTimeError(f"the budget ran out during {doing}", waiting[0].side)
        if time.monotonic() > deadline:
            raise CellError(
                f"{doing} took longer than the timeout of {timeout:g} s; "
                "if it is only slow, raise `timeout`",
                waiting[0].side,
            )
        owners = {fd: link for link in links for fd in link.descriptors}
        wake = min(deadline, out_of_budget, next_sample if sample else deadline)
        for fd in select.select(list(owners), [], [], max(0, wake - time.monotonic()))[0]:
            owners[fd].read(fd)
        is_running = any(link.reply is None for link in links)
        if sample and is_running and (began := time.monotonic()) >= next_sample:
            sample()
            # With many threads a sample is slow; leave them most of the CPU.
            next_sample = time.monotonic() + max(SAMPLE_EVERY_S, 10 * (time.monotonic() - began))
    return [link.take_reply() for link in links]
