"""One started copy of a program, with all that it starts, and the wait for its reports."""

import fcntl
import json
import os
import select
import struct
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from corewise.measure.doorway import Doorway
from corewise.measure.outputs import FirstResults
from corewise.measure.program import Program
from corewise.processes import piped_input
from corewise.processes.log import Log
from corewise.processes.tree import Ending, Tree
from corewise.processes.view import with_real_paths
from corewise.records.errors import BY_STATUS, CellError, OutOfTimeError, TooSlowError
from corewise.records.rounds import SideRecord
from corewise.system.pausing import raise_if_paused

SAMPLE_EVERY_S = 0.008
# With many threads a sample is slow; a rest this many times as long leaves them the CPU.
REST_FACTOR = 10
# Rows and columns. On a terminal of no size, tqdm draws nothing.
TERMINAL_SIZE = struct.pack("4H", 24, 120, 0, 0)


class Process:
    """`function.py` and `command.py` say how each kind is started, and what it tells."""

    def __init__(self, program: Program, log: Log) -> None:
        self.program, self.log = program, log
        self.tree = Tree(program.view, program.work.network)
        self.door = Doorway()
        self.report: dict[str, Any] = {}
        """Its answer to the last request; empty until that has come."""
        self.first_report: dict[str, Any] = {}
        self.ending: Ending | None = None
        self.is_open = True
        self.heard_at = 0.0

    def start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cpus: Sequence[int] = (),
        tty: bool = False,
    ) -> None:
        program, work = self.program, self.program.work
        self.output, theirs = os.openpty() if tty else os.pipe()
        if tty:
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, TERMINAL_SIZE)
        timeout = max(0, min(work.timeout, program.deadline - time.monotonic()))
        try:
            output = self.output, theirs
            self.tree.start(argv, env, work.folder, output, cpus, program.fork_server, timeout)
        except Exception as error:
            self.door.close()
            os.close(self.output)
            if isinstance(error, CellError) and time.monotonic() > program.deadline:
                raise OutOfTimeError("the budget ran out during its imports") from None
            raise
        finally:
            os.close(theirs)
        self.launched = time.monotonic() - self.tree.import_s
        """When a new interpreter would have had to start."""

    def ask(self, request: str, /, **arguments: Any) -> None:
        self.report = {}
        self.door.send([request, arguments])

    def read_back(self, timeout: float) -> None:
        """Between turns: has it check how it runs."""
        self.ask("read_back")
        self.tree.resume()
        wait_and_suspend([self], timeout, "reading back")

    @property
    def is_busy(self) -> bool:
        return not (self.report or self.ending)

    @property
    def descriptors(self) -> list[int]:
        """Those to wait on, and then to `read`."""
        found = [*self.door.descriptors, *([self.output] if self.is_open else [])]
        return found if self.ending else [*found, self.tree.status]

    def read(self, fd: int) -> None:
        """Raises `RefusalError` if it has crashed, or refuses to go on."""
        if fd == self.output:
            chunk = self.log.drain(fd)
            self.is_open = bool(chunk)
            self.on_output(chunk)
        elif fd == self.tree.status:
            self.ending, self.heard_at = self.tree.ending(), time.monotonic()
            self.on_end(self.ending)
        elif line := self.door.read(self.tree.pids):
            report, self.heard_at = json.loads(with_real_paths(line)), time.monotonic()
            self.check()
            if refusal := report.get("refusal"):
                raise BY_STATUS[refusal["status"]](refusal["reason"], self.program.side)
            self.report, self.first_report = report, self.first_report or report

    def check(self) -> None:
        """Raises `CellError` for a fault that leaves it running."""
        if piped_input.was_read(self.tree.keeper):
            raise CellError(piped_input.REFUSAL, self.program.side)

    def close(self) -> None:
        """Leaves no process. It may be called twice."""
        if self.output >= 0:
            # Before the kill: what comes after is only multiprocessing's complaint about it.
            self.log.drain_waiting(self.output)
            self.door.close()
            self.before_kill()
            self.tree.close()
            os.close(self.output)
            self.output = -1

    def on_output(self, chunk: bytes) -> None:
        pass

    def on_end(self, ending: Ending) -> None:
        raise NotImplementedError

    def when_warm(self, timeout: float) -> None:
        pass

    def before_kill(self) -> None:
        pass

    def completed(self, timed: SideRecord, timeout: float) -> SideRecord:
        """With what it tells of itself."""
        raise NotImplementedError

    @property
    def first_results(self) -> FirstResults:
        raise NotImplementedError


def wait_for(
    processes: Sequence[Process],
    timeout: float,
    doing: str,
    sample: Callable[[], None] | None = None,
) -> None:
    """Until each has reported or ended. A crash, a refusal or the timeout raises at once."""
    deadline = time.monotonic() + timeout
    next_sample = time.monotonic() + SAMPLE_EVERY_S
    while busy := [process for process in processes if process.is_busy]:
        raise_if_paused()
        now, program = time.monotonic(), busy[0].program
        if now > program.deadline:
            raise OutOfTimeError(f"the budget ran out during {doing}", program.side)
        if now > deadline:
            remedy = "if it is only slow, raise `timeout`"
            reason = f"{doing} took longer than the timeout of {timeout:g} s; {remedy}"
            raise TooSlowError(reason, program.side)
        if sample and now >= next_sample:
            sample()
            rest_s = REST_FACTOR * (time.monotonic() - now)
            next_sample = time.monotonic() + max(SAMPLE_EVERY_S, rest_s)
        read_any(processes, min(deadline, program.deadline, next_sample if sample else deadline))


def wait_and_suspend(
    processes: Sequence[Process],
    timeout: float,
    doing: str,
    sample: Callable[[], None] | None = None,
) -> None:
    wait_for(processes, timeout, doing, sample)
    for process in processes:
        process.tree.suspend()


def read_any(processes: Sequence[Process], until: float) -> None:
    """Sleeps until one of them has something to say, or until that time of the monotonic clock."""
    owners = {fd: process for process in processes for fd in process.descriptors}
    for fd in select.select(list(owners), [], [], max(0, until - time.monotonic()))[0]:
        owners[fd].read(fd)
