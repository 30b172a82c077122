"""A program and all its descendants, held by a keeper."""

import marshal
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from corewise.measure import keeper

# Unix sockets, which multiprocessing puts in TMPDIR, must have a path of under 108 bytes.
MAX_TMP_PREFIX = 40


@dataclass(frozen=True)
class Ending:
    code: int
    started: float
    ended: float
    cpu_s: float
    largest_rss_mb: float


class Tree:
    """It gets a folder of its own for TMPDIR and $COREWISE_SCRATCH, which goes when it does."""

    def __init__(self) -> None:
        parent = tempfile.gettempdir()
        parent = parent if len(os.fsencode(parent)) <= MAX_TMP_PREFIX else "/tmp"
        self.folder = f"{parent}/corewise-{os.urandom(6).hex()}"
        self.stopped: list[int] = []
        self.programs: dict[str, bytes] = {}
        """Scripts by name, which `start` puts in the folder's bin/."""

    def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        output: int,
        passed: Sequence[int] = (),
        cpus: Sequence[int] = (),
    ) -> None:
        their_lifeline, self.lifeline = os.pipe()
        self.status, their_status = os.pipe()
        self.keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, str(their_lifeline), str(their_status)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=(their_lifeline, their_status, *passed),
            start_new_session=True,
        )
        os.close(their_lifeline)
        os.close(their_status)
        own = dict.fromkeys(("TMPDIR", "TMP", "TEMP", "TEMPDIR"), f"{self.folder}/tmp")
        env = {**env, **own, "PWD": cwd, "COREWISE_SCRATCH": f"{self.folder}/scratch"}
        orders = (list(argv), env, cwd, list(cpus), list(passed), self.folder, self.programs)
        with open(self.lifeline, "wb", closefd=False) as pipe:
            marshal.dump(orders, pipe)

    def pids(self) -> list[int]:
        return keeper.descendants(self.keeper.pid)

    def ending(self) -> Ending:
        """Call it once `status` is readable."""
        report = os.read(self.status, 4096)
        # No report: the keeper could not start the program, and has said why in the log.
        return Ending(*marshal.loads(report)) if report else Ending(126, 0, 0, 0, 0)

    def suspend(self) -> None:
        """Stop each process by itself: a signal to the group misses children that left it."""
        while running := [pid for pid in self.pids() if pid not in self.stopped]:
            keeper.send(running, signal.SIGSTOP)
            self.stopped += running

    def resume(self) -> None:
        keeper.send(self.stopped[::-1], signal.SIGCONT)
        self.stopped = []

    def close(self) -> None:
        """Return once every process is dead."""
        if self.lifeline >= 0:
            os.close(self.lifeline)
            self.lifeline = -1
            self.keeper.wait()
            os.close(self.status)
