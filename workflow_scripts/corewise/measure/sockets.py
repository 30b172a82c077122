"""Unix sockets with no file. Anyone may reach those, so each end checks the other."""

import socket
import struct

CREDENTIALS = struct.Struct("iII")


def peer(connection: socket.socket) -> tuple[int, int]:
    """The process and the user at the other end."""
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
    pid, user, _ = CREDENTIALS.unpack(packed)
    return pid, user
