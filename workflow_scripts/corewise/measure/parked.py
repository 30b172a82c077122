"""The supervisor's end of `script.gate`: a copy of a script that waits at a step's end."""

import contextlib
import json
import os
import socket
from typing import Any

from corewise.measure.command_copy import Copy
from corewise.measure.command_side import ended_early
from corewise.measure.launch import Launch
from corewise.processes.log import Log
from corewise.records.steps import Steps
from corewise.system.sockets import peer


class Parked:
    """It can be waited for as a `Link` can."""

    def __init__(self, launch: Launch, steps: Steps, rank: int, log: Log) -> None:
        self.launch, self.side, self.deadline = launch, launch.side, launch.deadline
        address = f"corewise-gate-{os.urandom(8).hex()}"
        self.listener = socket.socket(socket.AF_UNIX)
        self.connection: socket.socket | None = None
        self.has_hung_up = False
        self.pid: int | None = None
        self.inbox = b""
        self.reply: dict[str, Any] | None = None
        self.count = 0
        source: dict[str, Any] = {"kinds": [steps.kind], "key": steps.key, "counter": steps.counter}
        if steps.kind == "bar" and launch.patched:
            source["key"] = launch.patched.moved.get(steps.key, steps.key)
        hook = {"gate": address, "warm_up": steps.warm_up, "heap_seed": launch.heap_seed, **source}
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self.listener)
            self.listener.bind(f"\0{address}")
            self.listener.listen()
            self.copy = Copy(launch, rank, log, **hook)
            on_failure.pop_all()
        self.tree = self.copy.tree

    @property
    def descriptors(self) -> list[int]:
        own = [] if self.has_hung_up else [(self.connection or self.listener).fileno()]
        return [*own, *self.copy.descriptors]

    def read(self, fd: int) -> None:
        if fd in self.copy.descriptors:
            self.copy.read(fd)
            if self.copy.ending:
                raise ended_early(self.launch, self.count)
        elif self.connection is None:
            self._accept()
        else:
            self._receive(self.connection)

    def take_reply(self) -> dict[str, Any]:
        reply, self.reply = self.reply, None
        return reply or {}

    def go_until(self, count: int, core: int | None) -> None:
        if self.connection:
            with contextlib.suppress(OSError):  # it has died, which its status will show
                self.connection.sendall(json.dumps([count, core]).encode() + b"\n")

    def close(self) -> None:
        self.listener.close()
        if self.connection:
            self.connection.close()
        if not self.launch.view:
            self.tree.resume()  # it may have a file open, so it is stopped as a running one is
        self.copy.close()

    def _accept(self) -> None:
        connection, _ = self.listener.accept()
        pid, _ = peer(connection)
        if pid not in self.tree.pids():
            connection.close()
            return
        self.connection, self.pid = connection, pid
        self.listener.close()  # other ranks are refused, and run on

    def _receive(self, connection: socket.socket) -> None:
        chunk = b""
        with contextlib.suppress(ConnectionError):
            chunk = connection.recv(1 << 16)
        self.has_hung_up = not chunk
        self.inbox += chunk
        if self.inbox.endswith(b"\n"):
            report, latencies = self.inbox.split(b"\t")
            self.inbox = b""
            reply = {**json.loads(report), "latencies_s": list(map(float, latencies.split()))}
            self.reply = {**reply, "steps": reply["count"] - self.count}
            self.count = reply["count"]
