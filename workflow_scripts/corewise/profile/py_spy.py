"""Runs py-spy on one process, and reads its trace.

Not with --subprocesses: its trace mixes up forked processes, whose threads have the same ids.
"""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from dataclasses import dataclass, field
from typing import Any

from corewise.processes.view import with_real_paths
from corewise.sandbox import processes
from corewise.system.exclusive import die_with

# A file, a line and a function.
Call = tuple[str, int, str]
# It writes its trace within a tenth of this.
ENDING_S = 5.0
NOT_INSTALLED = "py-spy is not installed beside corewise; `pip install py-spy` there"
NOT_PERMITTED = "this system does not let py-spy read the process (ptrace is refused)"
# Each thread has its own copy of the bytecode, in which py-spy 0.4 looks up the wrong line.
FREE_THREADED = "py-spy misreads the lines of a free-threaded Python"


@dataclass
class Trace:
    """One thread's stacks, the outermost call first. Each holds from its time to the next's."""

    pid: int
    is_main: bool = False
    times: list[float] = field(default_factory=list)
    stacks: list[tuple[Call, ...]] = field(default_factory=list)


@functools.cache
def program() -> str | None:
    """corewise's own environment need not be on PATH."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    return shutil.which("py-spy", path=":".join([*folders, os.environ.get("PATH", "")]))


def is_free_threaded(pid: int) -> bool:
    """Its program is python3.14t, or has a link or a copy of that name."""
    path = processes.link(pid, "exe")
    with contextlib.suppress(OSError):  # it has no twin, or was deleted while it runs
        if os.path.getsize(f"{path}t") == os.path.getsize(path):
            return True
    return re.search(r"python3\.\d+t$", path) is not None


class Spy:
    """With `pauses`, the process is held for each sample. Without, a fifth of the samples of
    Python that calls much are torn and dropped, which understates such lines.
    """

    def __init__(self, pid: int, per_s: int, pauses: bool, under: str | None) -> None:
        """Its trace is kept `under` that folder, or the usual one for such files."""
        self.pid, self.pauses = pid, pauses
        self.folder = tempfile.TemporaryDirectory(prefix="corewise-spy-", dir=under)
        self.path = f"{self.folder.name}/trace.json"
        self.said = ""
        flags = ["--format", "chrometrace", "--output", self.path, "--full-filenames", "--idle"]
        flags += ["--rate", str(per_s), *(() if pauses else ("--nonblocking",))]
        self.process = subprocess.Popen(
            [str(program()), "record", "--pid", str(pid), *flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            preexec_fn=functools.partial(die_with, os.getpid()),
        )
        self.began = time.monotonic()

    @property
    def refusal(self) -> str:
        """Empty unless it has given up by itself."""
        if (self.process.poll() or 0) <= 0:
            return ""
        self.stop()
        if "ermission" in self.said or "not permitted" in self.said:
            return NOT_PERMITTED
        why = self.said.strip().partition("\n")[0].removeprefix("Error: ")
        return f"py-spy cannot read this Python ({why})"

    def ask_to_stop(self) -> None:
        self.process.send_signal(signal.SIGINT)

    def stop(self) -> None:
        if self.process.stdout and not self.process.stdout.closed:
            self.ask_to_stop()
            try:
                self.said = self.process.communicate(timeout=ENDING_S)[0]
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.communicate()

    def traces(self) -> list[Trace]:
        """Once, after `stop`."""
        events = []
        with self.folder, contextlib.suppress(OSError, ValueError), open(self.path, "rb") as file:
            events = json.loads(with_real_paths(file.read()))
        found: dict[int, Trace] = {}
        for event in events:
            if event["ph"] in ("B", "E"):
                self._add(found.setdefault(event["tid"], Trace(self.pid)), event)
        for trace in found.values():
            outermost = next((stack[0][0] for stack in trace.stacks if stack), "")
            trace.is_main = not outermost.endswith("/threading.py")
        return list(found.values())

    def _add(self, trace: Trace, event: dict[str, Any]) -> None:
        """The events of one sample have one time: calls that have ended, then those that began."""
        at, stack = self.began + event["ts"] / 1e6, trace.stacks[-1] if trace.stacks else ()
        if trace.times[-1:] == [at]:
            del trace.times[-1], trace.stacks[-1]
        call = event["args"]["filename"], event["args"]["line"], event["name"]
        trace.times.append(at)
        trace.stacks.append((*stack, call) if event["ph"] == "B" else stack[:-1])
