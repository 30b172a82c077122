"""A program and all its descendants, held by a keeper."""

import contextlib
import json
import marshal
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from corewise import sandbox
from corewise.processes import keeper, piped_input
from corewise.processes.view import View
from corewise.records.errors import CellError
from corewise.sandbox import processes
from corewise.system import pausing

# Unix sockets, which multiprocessing puts in TMPDIR, must have a path of under 108 bytes.
MAX_TMP_PREFIX = 40
# In a variable's value, it stands for the run's scratch folder.
SCRATCH = "{corewise scratch}"
# And this for the tree's own.
OWN_FOLDER = "{corewise folder}"
# A file's times come from a clock that is up to one tick of the kernel behind.
FILE_CLOCK_LAG_S = 0.01
NO_SANDBOX = {
    "writes": (
        "its writes cannot be kept private here, so nothing was run: {cause}. Run it in a copy of "
        "the project with --writes real (`writes: real`), which lets each of its many runs change "
        "and delete files for good"
    ),
    "network": (
        "it cannot be kept off the network here, so nothing was run: {cause}. Pass --network "
        "(`network: true`) if it does no harm that each of its many runs may really connect"
    ),
}


class NoSandboxError(CellError):
    """This machine cannot keep a run's writes private, or cannot keep it off the network."""

    def __init__(self, key: str, cause: str) -> None:
        """`key` is the config's: `writes` or `network`."""
        super().__init__(NO_SANDBOX[key].format(cause=cause))
        self.key = key


@dataclass(frozen=True)
class Ending:
    code: int
    started: float
    ended: float
    cpu_s: float
    largest_rss_mb: float


class Tree:
    """It gets a folder of its own for TMPDIR and $COREWISE_SCRATCH, which goes when it does."""

    def __init__(self, view: View | None = None, network: bool = True) -> None:
        parent = tempfile.gettempdir()
        parent = parent if len(os.fsencode(parent)) <= MAX_TMP_PREFIX else "/tmp"
        self.folder = f"{parent}/corewise-{os.urandom(6).hex()}"
        self.view, self.network = view, network
        self.stopped: list[int] = []
        self.files: dict[str, bytes] = {}
        """What `start` puts into the folder's bin/ and patched/."""
        self.script: tuple[list[str], int | None, int | None] | None = None
        """The arguments of `script.forked.run`, if a fork server is to run a script."""
        self.own_keeper: subprocess.Popen[bytes] | None = None
        self.keeper = 0
        self.import_s = 0.0
        """What the fork server took, if one forked the keeper."""

    def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        output: tuple[int, int],
        cpus: Sequence[int] = (),
        fork_server: socket.socket | None = None,
        timeout: float | None = None,
    ) -> None:
        """`output` is the reading and the writing end of a pipe or a terminal.

        With a `fork_server`, the program is a worker forked from it, within `timeout`.
        """
        their_lifeline, self.lifeline = os.pipe()
        self.status, their_status = os.pipe()
        if fork_server:
            with contextlib.suppress(OSError):  # it has died, which the status will show
                socket.send_fds(fork_server, [b"."], [their_lifeline, their_status, *output])
        else:
            program = [sys.executable, "-I", "-S", keeper.__file__]
            self.own_keeper = subprocess.Popen(
                [*program, str(their_lifeline), str(their_status)],
                stdin=subprocess.DEVNULL,
                stdout=output[1],
                stderr=output[1],
                pass_fds=(their_lifeline, their_status, output[0]),
                start_new_session=True,
            )
        os.close(their_lifeline)
        os.close(their_status)
        self.keeper = self.own_keeper.pid if self.own_keeper else self._await_fork(timeout)
        pausing.KEEPERS.add(self.keeper)
        view = self.view.orders(self.folder, self.network) if self.view else None
        orders = {
            "argv": list(argv),
            "env": self._variables(env, cwd) | self._about_sandbox(view),
            "cwd": cwd,
            "cpus": list(cpus),
            "output": output[0],
            "folder": self.folder,
            "files": self.files,
            "script": self.script,
            "view": view,
            "network": self.network,
            "marks_input": piped_input.is_given(),
        }
        with open(self.lifeline, "wb", closefd=False) as pipe:
            marshal.dump(orders, pipe)
        if refusal := self._report(("writes", "the keeper has died") if view else None):
            self.close()
            raise NoSandboxError(*refusal)

    def pids(self) -> list[int]:
        return processes.descendants(self.keeper)

    def ending(self) -> Ending:
        """Call it once `status` is readable."""
        # No report: the keeper could not start the program, and has said why in the log.
        return Ending(*self._report((keeper.CANNOT_START, 0, 0, 0, 0)))

    def suspend(self) -> None:
        self.stopped += processes.suspend_below(self.keeper, self.stopped)

    def resume(self) -> None:
        processes.resume(self.stopped)
        self.stopped = []

    def close(self) -> None:
        """Return once every process is dead. With real writes, a running one is stopped gently."""
        if self.lifeline >= 0:
            if self.stopped:
                with contextlib.suppress(BrokenPipeError):
                    os.write(self.lifeline, keeper.AT_REST)
            os.close(self.lifeline)
            self.lifeline = -1
            if self.own_keeper:
                self.own_keeper.wait()
            while self.keeper and os.read(self.status, 4096):
                pass  # the keeper holds this pipe until it exits
            pausing.KEEPERS.discard(self.keeper)
            os.close(self.status)

    def _await_fork(self, timeout: float | None) -> int:
        has_answered = select.select([self.status], [], [], timeout)[0]
        pid, self.import_s = self._report((0, 0.0)) if has_answered else (0, 0.0)
        if not pid:
            self.close()
            raise CellError("its libraries could not be imported ahead of it")
        return int(pid)

    def _variables(self, env: Mapping[str, str], cwd: str) -> dict[str, str]:
        scratch = f"{self.folder}/scratch"
        own = dict.fromkeys(("TMPDIR", "TMP", "TEMP", "TEMPDIR"), f"{self.folder}/tmp")
        own |= {"PWD": cwd, "COREWISE_SCRATCH": scratch}
        filled = {
            name: value.replace(SCRATCH, scratch).replace(OWN_FOLDER, self.folder)
            for name, value in env.items()
        }
        return filled | own

    def _about_sandbox(self, view: dict[str, Any] | None) -> dict[str, str]:
        if view is None and self.network:
            return {}
        state = self.view and self.view.state
        arguments = {
            "real": view["real"] if view else [],
            "is_offline": not self.network,
            "started_at": time.time() - FILE_CLOCK_LAG_S,
            "bytecode": state and f"{state}/bytecode",
        }
        return {sandbox.VARIABLE: json.dumps(arguments)}

    def _report(self, otherwise: Any) -> Any:
        try:
            with open(self.status, "rb", buffering=0, closefd=False) as pipe:
                return marshal.load(pipe)
        except EOFError:
            return otherwise


def try_sandbox(view: View | None, network: bool, folder: str) -> None:
    """Raises `NoSandboxError` if this machine cannot give it."""
    tree, output = Tree(view, network), os.pipe()
    try:
        tree.start(["/bin/sh", "-c", ":"], {}, folder, output)
    finally:
        tree.close()
        for fd in output:
            os.close(fd)
