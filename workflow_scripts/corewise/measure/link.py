"""The supervisor's end of the pipes to one worker."""

import json
import os
import select
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from corewise.measure.launch import Launch
from corewise.measure.log import Log
from corewise.measure.pausing import raise_if_paused
from corewise.measure.tree import Tree
from corewise.records.errors import BY_STATUS, CellError
from corewise.worker.refusals import describe_exit

WORKER = Path(__file__).parent.parent / "worker"
SAMPLE_EVERY_S = 0.008


class Link:
    def __init__(self, launch: Launch, log: Log) -> None:
        self.side, self.log = launch.side, log
        their_requests, self.requests = os.pipe()
        self.replies, their_replies = os.pipe()
        self.output, their_output = os.pipe()
        self.inbox = b""
        self.readable = [self.replies, self.output]
        self.tree = Tree(launch.view)
        passed = (their_requests, their_replies)
        argv = [launch.executable, str(WORKER / "main.py"), *map(str, passed)]
        self.tree.start(argv, launch.env, launch.work.folder, (self.output, their_output), passed)
        self.launched = time.monotonic()
        for fd in (*passed, their_output):
            os.close(fd)

    def send(self, request: str, /, **arguments: Any) -> None:
        try:
            with open(self.requests, "w", closefd=False) as pipe:
                print(json.dumps([request, arguments]), file=pipe)
        except BrokenPipeError:
            pass  # it has died, and waiting for the reply will tell us how

    def read(self, fd: int) -> None:
        if fd == self.tree.status:
            raise CellError(f"the workload {describe_exit(self.tree.ending().code)}", self.side)
        chunk = self.log.drain(fd) if fd == self.output else os.read(fd, 1 << 16)
        if not chunk:
            self.readable.remove(fd)
        elif fd == self.replies:
            self.inbox += chunk

    def take_reply(self) -> dict[str, Any]:
        reply, self.inbox = json.loads(self.inbox), b""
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


def replies(
    links: Sequence[Link], timeout: float, doing: str, sample: Callable[[], None] | None = None
) -> list[dict[str, Any]]:
    """Sleep until each link has answered; a death, a refusal or the timeout raises at once."""
    deadline = time.monotonic() + timeout
    next_sample = time.monotonic() + SAMPLE_EVERY_S
    answers: dict[Link, dict[str, Any]] = {}
    while waiting := [link for link in links if link not in answers]:
        raise_if_paused()
        if time.monotonic() > deadline:
            raise CellError(
                f"{doing} took longer than the timeout of {timeout:g} s; "
                "if it is only slow, raise `timeout`",
                waiting[0].side,
            )
        owners = {fd: link for link in links for fd in (*link.readable, link.tree.status)}
        wake = min(deadline, next_sample) if sample else deadline
        for fd in select.select(list(owners), [], [], max(0, wake - time.monotonic()))[0]:
            owners[fd].read(fd)
        answers |= {link: link.take_reply() for link in waiting if link.inbox.endswith(b"\n")}
        if sample and len(answers) < len(links) and (began := time.monotonic()) >= next_sample:
            sample()
            # With many threads a sample is slow; leave them most of the CPU.
            next_sample = time.monotonic() + max(SAMPLE_EVERY_S, 10 * (time.monotonic() - began))
    return [answers[link] for link in links]
