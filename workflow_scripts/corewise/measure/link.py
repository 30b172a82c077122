"""The supervisor's end of the pipes to one worker."""

import json
import os
import select
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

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
    passed: Sequence[int] = (),
    cpus: Sequence[int] = (),
) -> None:
    work = launch.work
    timeout = max(0, min(work.timeout, launch.deadline - time.monotonic()))
    try:
        tree.start(argv, env, work.folder, output, passed, cpus, launch.importer, timeout)
    except CellError:
        if time.monotonic() > launch.deadline:
            raise OutOfTimeError("the budget ran out during its imports") from None
        raise


class Link:
    def __init__(self, launch: Launch, log: Log) -> None:
        self.side, self.log, self.deadline = launch.side, log, launch.deadline
        their_requests, self.requests = os.pipe()
        self.replies, their_replies = os.pipe()
        self.output, their_output = os.pipe()
        self.inbox = b""
        self.reply: dict[str, Any] | None = None
        self.readable = [self.replies, self.output]
        self.tree = Tree(launch.view, launch.work.network)
        passed = (their_requests, their_replies)
        argv = [launch.executable, str(WORKER / "main.py"), *map(str, passed)]
        try:
            start_tree(self.tree, launch, argv, launch.env, (self.output, their_output), passed)
        except RefusalError:
            self.close()
            raise
        finally:
            for fd in (*passed, their_output):
                os.close(fd)
        self.launched = time.monotonic() - self.tree.import_s
        """When a new interpreter would have had to start."""

    def send(self, request: str, /, **arguments: Any) -> None:
        try:
            with open(self.requests, "w", closefd=False) as pipe:
                print(json.dumps([request, arguments]), file=pipe)
        except BrokenPipeError:
            pass  # it has died, and waiting for the reply will tell us how

    @property
    def descriptors(self) -> list[int]:
        return [*self.readable, self.tree.status]

    def read(self, fd: int) -> None:
        if fd == self.tree.status:
            raise CellError(f"the workload {describe_exit(self.tree.ending().code)}", self.side)
        chunk = self.log.drain(fd) if fd == self.output else os.read(fd, 1 << 16)
        if not chunk:
            self.readable.remove(fd)
        elif fd == self.replies:
            self.inbox += chunk
            if self.inbox.endswith(b"\n"):
                self.reply = self._parse()

    def take_reply(self) -> dict[str, Any]:
        reply, self.reply = self.reply, None
        return reply or {}

    def _parse(self) -> dict[str, Any]:
        reply, self.inbox = json.loads(with_real_paths(self.inbox)), b""
        if piped_input.was_read(self.tree.keeper):
            raise CellError(piped_input.REFUSAL, self.side)
        if "refusal" in reply:
            raise BY_STATUS[reply["refusal"]["status"]](reply["refusal"]["reason"], self.side)
        return dict(reply["result"])

    def close(self) -> None:
        if self.requests >= 0:
            # Before the kill: what comes after is only multiprocessing's complaint about it.
            self.log.drain_waiting(self.output)
            self.tree.close()
            for fd in (self.requests, self.replies, self.output):
                os.close(fd)
            self.requests = -1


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
