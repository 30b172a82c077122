"""Imports what jobs need once, runs none of them, and forks for each.

Those imports take a quarter of a short round. The fork takes over the
job's streams, variables and folder. It dies with the job, and with Snakemake.
"""

import atexit
import contextlib
import fcntl
import gc
import importlib
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import traceback
from typing import NamedTuple, NoReturn

from corewise.system import sockets
from corewise.system.exclusive import die_with, machine_to_ourselves
from corewise.workflow import job
from corewise.workflow.folders import Folders
from corewise.workflow.job_client import DIED, SERVICE, STANDARD_STREAMS


class Assignment(NamedTuple):
    arguments: list[str]
    """Those of job.py."""
    variables: dict[str, str]
    folder: str


def start(launcher: list[str]) -> None:
    """Until this process ends. If the socket cannot be had, jobs do as on a cluster."""
    with contextlib.suppress(OSError), sockets.offer(SERVICE) as listener:
        server = subprocess.Popen(
            [*launcher, str(os.getpid()), "serve", str(listener.fileno())],
            # NumPy would start a pool of threads, and a fork has only the one that made it.
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
        atexit.register(server.wait)
        atexit.register(server.kill)


def serve(_: Folders, listener_fd: str) -> NoReturn:
    listener, server = socket.socket(fileno=int(listener_fd)), os.getpid()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the forks
    while True:
        connection, _address = listener.accept()
        # A job may be killed before it has said what it wants.
        with contextlib.ExitStack() as stack, contextlib.suppress(ConnectionError, EOFError):
            stack.enter_context(connection)
            if not sockets.is_own_users(connection):
                continue
            streams = socket.recv_fds(connection, 1, len(STANDARD_STREAMS))[1]
            for fd in streams:
                stack.callback(os.close, fd)
            with connection.makefile("rb") as sent:
                assignment = Assignment(*marshal.load(sent))
            _import_for(assignment)
            if os.fork() == 0:
                listener.close()
                _do(assignment, streams, connection, server)


def _import_for(assignment: Assignment) -> None:
    _, _, name, *_ = assignment.arguments
    if missing := [module for module in job.SERVED[name] if module not in sys.modules]:
        with machine_to_ourselves():
            for module in missing:
                importlib.import_module(module)
        gc.freeze()  # or each fork would copy every page that its collector looks at


def _do(
    assignment: Assignment, streams: list[int], connection: socket.socket, server: int
) -> NoReturn:
    """In the fork, which must never return to the server's loop."""
    status = DIED
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        die_with(server)
        _die_when_closed(connection)
        for theirs, ours in zip(streams, STANDARD_STREAMS, strict=True):
            os.dup2(theirs, ours)
        os.chdir(assignment.folder)
        os.environ.clear()
        os.environ.update(assignment.variables)
        status = job.run(*assignment.arguments)
        sys.stdout.flush()
        connection.sendall(bytes([status]))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def _die_when_closed(connection: socket.socket) -> None:
    """The job sends nothing more, so the only thing left for the kernel to signal is its end."""
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([connection], [], [], 0)[0]:
        sys.exit(DIED)
