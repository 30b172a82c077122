"""Starts fork servers and keeps them, for one job or for all the local jobs of a run.

Snakemake's process lends them to its own children, over a socket with no file. A job on a
cluster node finds no such socket, and so never runs work outside its allocation.
"""

import atexit
import contextlib
import json
import os
import socket
import subprocess
import threading
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from corewise.records.storage import digest
from corewise.system import sockets
from corewise.system.machine import available_memory_mb

FORK_SERVER = Path(__file__).with_name("fork_server.py")
SERVICE = "forks"
# Each value of a setting that is read as torch loads, such as the allocator, needs one.
MOST_FORK_SERVERS = 7
# With less memory free than a few of them take, only the newest is kept.
LEAST_FREE_MB = 2000


@dataclass(frozen=True)
class ForkServerSpec:
    executable: str
    modules: list[str]
    cwd: str
    env: dict[str, str]
    incidental: dict[str, str]
    """More variables, which may differ among the sides that share it."""

    @property
    def key(self) -> str:
        return digest([self.executable, self.modules, self.cwd, self.env])


class ForkServers(Protocol):
    def channel(self, spec: ForkServerSpec) -> socket.socket:
        """To a fork server that may still be importing. The caller closes it."""


class OwnForkServers:
    """They die with the thread that asked for them."""

    def __init__(self) -> None:
        self.open: dict[str, tuple[subprocess.Popen[bytes], socket.socket]] = {}
        """The one that was used last comes last."""
        self.started: list[subprocess.Popen[bytes]] = []

    def channel(self, spec: ForkServerSpec) -> socket.socket:
        self.started = [process for process in self.started if process.poll() is None]
        found = self.open.pop(spec.key, None)
        if found and found[0] not in self.started:
            found[1].close()
            found = None
        most_others = MOST_FORK_SERVERS - 1 if available_memory_mb() > LEAST_FREE_MB else 0
        while len(self.open) > most_others:
            _, oldest = self.open.pop(next(iter(self.open)))
            oldest.close()  # it exits once the job that may be using it has hung up too
        _, channel = self.open[spec.key] = found or self._start(spec)
        return channel.dup()

    def close(self) -> None:
        for process in self.started:
            process.kill()
            process.wait()
        for _, channel in self.open.values():
            channel.close()

    def _start(self, spec: ForkServerSpec) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            process = subprocess.Popen(
                [
                    spec.executable,
                    FORK_SERVER,
                    str(theirs.fileno()),
                    str(os.getpid()),
                    *spec.modules,
                ],
                env=spec.env | spec.incidental,
                cwd=spec.cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.started.append(process)
        return process, ours


@dataclass(frozen=True)
class BorrowedForkServers:
    lender: int

    @classmethod
    def of(cls, lender: int) -> "BorrowedForkServers | None":
        try:
            sockets.reach(SERVICE, lender).close()
        except OSError:
            return None
        return cls(lender)

    def channel(self, spec: ForkServerSpec) -> socket.socket:
        with sockets.reach(SERVICE, self.lender) as connection:
            connection.sendall(json.dumps(asdict(spec)).encode() + b"\n")
            descriptors = socket.recv_fds(connection, 1, 1)[1]
        if not descriptors:
            raise ConnectionError("no fork server could be started")
        return socket.socket(fileno=descriptors[0])


def lend_fork_servers() -> None:
    """Until this process ends. If the socket cannot be had, jobs do as on a cluster."""
    with contextlib.suppress(OSError):
        listener = sockets.offer(SERVICE)
        fork_servers = OwnForkServers()
        atexit.register(fork_servers.close)
        threading.Thread(target=_lend, args=(listener, fork_servers), daemon=True).start()


def _lend(listener: socket.socket, fork_servers: OwnForkServers) -> None:
    while True:
        connection, _ = listener.accept()
        with contextlib.suppress(OSError, ValueError), connection, connection.makefile() as lines:
            if sockets.is_own_users(connection):
                with fork_servers.channel(
                    ForkServerSpec(**json.loads(lines.readline()))
                ) as channel:
                    socket.send_fds(connection, [b"."], [channel.fileno()])
