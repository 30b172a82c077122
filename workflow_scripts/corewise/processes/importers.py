"""Starts importers and keeps them, for one job or for all the local jobs of a run.

Snakemake's process lends its importers to its own children, over a socket with no file. A job on a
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

IMPORTER = Path(__file__).with_name("importer.py")
SERVICE = "importers"
# Each value of a setting that is read as torch loads, such as the allocator, needs one.
MOST_IMPORTERS = 7
# With less memory free than a few of them take, only the newest is kept.
LEAST_FREE_MB = 2000


@dataclass(frozen=True)
class ImporterSpec:
    executable: str
    modules: list[str]
    cwd: str
    env: dict[str, str]
    incidental: dict[str, str]
    """More variables, which may differ among the sides that share it."""

    @property
    def key(self) -> str:
        return digest([self.executable, self.modules, self.cwd, self.env])


class Importers(Protocol):
    def channel(self, spec: ImporterSpec) -> socket.socket:
        """To an importer that may still be importing. The caller closes it."""


class OwnImporters:
    """They die with the thread that asked for them."""

    def __init__(self) -> None:
        self.open: dict[str, tuple[subprocess.Popen[bytes], socket.socket]] = {}
        """The one that was used last comes last."""
        self.started: list[subprocess.Popen[bytes]] = []

    def channel(self, spec: ImporterSpec) -> socket.socket:
        self.started = [process for process in self.started if process.poll() is None]
        found = self.open.pop(spec.key, None)
        if found and found[0] not in self.started:
            found[1].close()
            found = None
        most_others = MOST_IMPORTERS - 1 if available_memory_mb() > LEAST_FREE_MB else 0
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

    def _start(self, spec: ImporterSpec) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            process = subprocess.Popen(
                [spec.executable, IMPORTER, str(theirs.fileno()), str(os.getpid()), *spec.modules],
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
class BorrowedImporters:
    lender: int

    @classmethod
    def of(cls, lender: int) -> "BorrowedImporters | None":
        try:
            sockets.reach(SERVICE, lender).close()
        except OSError:
            return None
        return cls(lender)

    def channel(self, spec: ImporterSpec) -> socket.socket:
        with sockets.reach(SERVICE, self.lender) as connection:
            connection.sendall(json.dumps(asdict(spec)).encode() + b"\n")
            descriptors = socket.recv_fds(connection, 1, 1)[1]
        if not descriptors:
            raise ConnectionError("no importer could be started")
        return socket.socket(fileno=descriptors[0])


def lend_importers() -> None:
    """Until this process ends. If the socket cannot be had, jobs do as on a cluster."""
    with contextlib.suppress(OSError):
        listener = sockets.offer(SERVICE)
        importers = OwnImporters()
        atexit.register(importers.close)
        threading.Thread(target=_lend, args=(listener, importers), daemon=True).start()


def _lend(listener: socket.socket, importers: OwnImporters) -> None:
    while True:
        connection, _ = listener.accept()
        with contextlib.suppress(OSError, ValueError), connection, connection.makefile() as lines:
            if sockets.is_own_users(connection):
                with importers.channel(ImporterSpec(**json.loads(lines.readline()))) as channel:
                    socket.send_fds(connection, [b"."], [channel.fileno()])
