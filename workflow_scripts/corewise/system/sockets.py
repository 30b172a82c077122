"""Unix sockets with no file. Anyone may reach those, so each end checks the other."""

import os
import socket
import struct

CREDENTIALS = struct.Struct("iII")


def peer(connection: socket.socket) -> tuple[int, int]:
    """The process and the user at the other end."""
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
    pid, user, _ = CREDENTIALS.unpack(packed)
    return pid, user


def is_own_users(connection: socket.socket) -> bool:
    _, user = peer(connection)
    return user == os.geteuid()


def offer(service: str) -> socket.socket:
    """Listens under this process's id."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(_address(service, os.getpid()))
        listener.listen()
        return listener.dup()


def reach(service: str, pid: int) -> socket.socket:
    """Raises OSError unless that very process has offered it."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(_address(service, pid))
        # Anyone may take that name, and what we send holds the user's variables.
        if peer(connection) != (pid, os.geteuid()):
            raise PermissionError("another process listens there")
        return connection.dup()


def _address(service: str, pid: int) -> str:
    return f"\0corewise-{service}-{pid}"
