"""A job's side of the job server. Every job loads this, so it imports very little."""

import marshal
import os
import socket

from corewise.system import sockets

SERVICE = "jobs"
STANDARD_STREAMS = (0, 1, 2)
DIED = 1


def hand_over(snakemake: int, arguments: list[str]) -> int | None:
    """The exit status of the fork that did the job; None with no server, as on a cluster node."""
    try:
        connection = sockets.reach(SERVICE, snakemake)
    except OSError:
        return None
    with connection, connection.makefile("rb") as reply:
        try:
            socket.send_fds(connection, [b"."], STANDARD_STREAMS)
            connection.sendall(marshal.dumps((arguments, dict(os.environ), os.getcwd())))
            status = reply.read()  # it ends when the fork does
        except ConnectionError:
            return DIED
    return status[0] if status else DIED
