"""Imports a workload's libraries once, runs nothing, and forks a keeper for each side.

`python fork_server.py CHANNEL_FD OWNER_PID MODULE...`, in the workload's interpreter. A request is
a few descriptors. The keeper lives by its own lifeline, so the server may be killed at any time.
"""

from __future__ import annotations

import os
import sys

HERE = os.path.dirname(os.path.realpath(__file__))

# Children that multiprocessing spawns run this again, under the second name.
if __name__ in ("__main__", "__mp_main__"):
    # This folder's secrets.py must not hide the standard library's.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != HERE]
    import runpy

    runpy.run_path(os.path.join(os.path.dirname(HERE), "worker", "main.py"))

import importlib  # noqa: E402
import marshal  # noqa: E402
import signal  # noqa: E402
import socket  # noqa: E402
import tempfile  # noqa: E402
import time  # noqa: E402
from typing import Any, NamedTuple  # noqa: E402

from corewise.processes import keeper  # noqa: E402
from corewise.system.exclusive import die_with  # noqa: E402
from corewise.worker import heap, server  # noqa: E402
from corewise.worker.script import forked  # noqa: E402


class Request(NamedTuple):
    lifeline: int
    status: int
    output_reader: int
    output_writer: int


def main(channel: socket.socket, modules: list[str]) -> None:
    began = time.monotonic()
    # We are outside any private view, and the interpreter may lie in the user's project.
    as_set, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    before = dict(os.environ)
    for name in modules:
        importlib.import_module(name)
    sys.dont_write_bytecode = as_set
    sys.stdout.flush()
    libraries_set = {name: value for name, value in os.environ.items() if name not in before}
    import_s = time.monotonic() - began
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the keepers
    while descriptors := socket.recv_fds(channel, 1, len(Request._fields))[1]:
        if os.fork() == 0:
            try:
                channel.close()
                _keep(Request(*descriptors), import_s, libraries_set)
            finally:
                os._exit(0)
        for fd in descriptors:
            os.close(fd)


def _keep(request: Request, import_s: float, libraries_set: dict[str, str]) -> None:
    def work(orders: dict[str, Any]) -> None:
        for fd in (request.lifeline, request.status, request.output_reader):
            os.close(fd)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        heap.set_options(dict(orders["env"].items() - os.environ.items()))
        os.environ.clear()
        os.environ.update(libraries_set | orders["env"])
        tempfile.tempdir = None  # it remembers the fork server's
        if orders["script"]:
            forked.run(*orders["script"])
        server.serve(orders["argv"][-1])

    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(request.output_writer, stream.fileno())
    os.close(request.output_writer)
    os.write(request.status, marshal.dumps((os.getpid(), import_s)))
    keeper.keep(request.lifeline, request.status, work, output=request.output_reader)


if __name__ == "__main__":
    _, channel_fd, owner, *names = sys.argv
    del sys.argv[1:]  # a workload that parses arguments sees none
    die_with(int(owner))
    main(socket.socket(fileno=int(channel_fd)), names)
