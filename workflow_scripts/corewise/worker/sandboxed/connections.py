"""Says which of the user's lines was refused a connection, and to which host."""

from __future__ import annotations

import errno
import os
from typing import Any

from corewise.sandbox import REFUSED
from corewise.worker.imports import after_import
from corewise.worker.own_code import own_place


def name_refused_ones() -> None:
    after_import("socket", _watch)


def _watch(socket: Any) -> None:
    plain_connect, plain_lookup = socket.socket.connect, socket.getaddrinfo
    hosts: dict[str, str] = {}
    told: set[str] = set()

    def tell(address: Any) -> None:
        if isinstance(address, tuple):
            address = f"{hosts.get(address[0], address[0])}:{address[1]}"
        place = own_place()
        line = f"\n{REFUSED}{os.fsdecode(address)}{place and f' at {place}'}\n"
        if line not in told:
            told.add(line)
            os.write(2, os.fsencode(line))

    def getaddrinfo(host: Any, port: Any, *more: Any, **options: Any) -> Any:
        try:
            found = plain_lookup(host, port, *more, **options)
        except socket.gaierror:
            if port and host != socket.gethostname():
                tell((host, port))
            raise
        hosts.update((address[0], host) for *_, address in found if isinstance(host, str))
        return found

    def connect(self: Any, address: Any) -> None:
        try:
            plain_connect(self, address)
        except OSError as error:
            if error.errno == errno.ENETUNREACH and self.type == socket.SOCK_STREAM:
                tell(address)
            raise

    socket.socket.connect, socket.getaddrinfo = connect, getaddrinfo
