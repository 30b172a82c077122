"""A socket at which one process of a tree reports, and waits to be told to go on."""

import contextlib
import json
import os
import socket
from collections.abc import Callable, Collection
from typing import Any

from corewise.system.sockets import peer


class Doorway:
    def __init__(self) -> None:
        self.address = f"corewise-gate-{os.urandom(8).hex()}"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"\0{self.address}")
        self.listener.listen()
        self.connection: socket.socket | None = None
        self.has_hung_up = False
        self.pid: int | None = None
        self.inbox = self.outbox = b""

    @property
    def descriptors(self) -> list[int]:
        return [] if self.has_hung_up else [(self.connection or self.listener).fileno()]

    def read(self, welcome: Callable[[], Collection[int]]) -> bytes:
        """Call it when a descriptor is readable. Returns a whole line, or nothing yet."""
        if self.connection is None:
            self._accept(welcome())
            return b""
        chunk = b""
        with contextlib.suppress(ConnectionError):
            chunk = self.connection.recv(1 << 16)
        self.has_hung_up = not chunk
        self.inbox += chunk
        if not self.inbox.endswith(b"\n"):
            return b""
        line, self.inbox = self.inbox, b""
        return line

    def send(self, message: Any) -> None:
        """If no process has come yet, the message is kept for it."""
        self.outbox += json.dumps(message).encode() + b"\n"
        self._flush()

    def close(self) -> None:
        self.listener.close()
        if self.connection:
            self.connection.close()

    def _accept(self, welcome: Collection[int]) -> None:
        """The first of these processes to come is held. Later ones are refused, and run on."""
        connection, _ = self.listener.accept()
        pid, _ = peer(connection)
        if pid not in welcome:
            connection.close()
            return
        self.connection, self.pid = connection, pid
        self.listener.close()
        self._flush()

    def _flush(self) -> None:
        if self.connection and self.outbox:
            with contextlib.suppress(OSError):  # it has died, which its status will show
                self.connection.sendall(self.outbox)
            self.outbox = b""
