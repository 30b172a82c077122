"""One run of a command, in one or more copies."""

import contextlib
import os
import select
import shlex
import signal
import sys
import time

from corewise.measure import downloads, memory
from corewise.measure.cgroups import read_text
from corewise.measure.counters import Watcher
from corewise.measure.events import Events, ProgressLines
from corewise.measure.launch import Launch
from corewise.measure.link import WORKER
from corewise.measure.log import Log
from corewise.measure.pausing import raise_if_paused
from corewise.measure.tree import Ending, Tree
from corewise.records.counters import Counters
from corewise.records.errors import CellError
from corewise.worker.refusals import describe_exit

# A command cannot be suspended to be read, so it is sampled as it runs, for this share of a core.
SAMPLING_SHARE = 0.004
SAMPLE_GAP_S = 0.06
MEMORY_EVERY = 4
# Spent in advance, so that a run of half a second is seen more than once.
SAMPLING_ADVANCE_S = 0.003


class Copy:
    """One of the copies that a run starts side by side."""

    def __init__(self, launch: Launch, rank: int) -> None:
        work = launch.work
        self.tree = Tree(launch.view)
        self.events_file = f"{self.tree.folder}/events"
        self.progress = ProgressLines(work.progress) if work.progress else None
        self.ending: Ending | None = None
        self.is_open = True
        env = {**launch.env, "COREWISE_EVENTS": self.events_file}
        env["PATH"] = with_interpreter(launch, self.tree)
        env["PYTHONPATH"] = ":".join(filter(None, [str(WORKER / "hook"), env.get("PYTHONPATH")]))
        # Most programs hold back what they print to a pipe, but not to a terminal.
        self.output, theirs = os.openpty() if self.progress else os.pipe()
        if self.progress:
            env["PYTHONUNBUFFERED"] = "1"
        cpus = launch.pinned[rank] if launch.pinned else []
        argv = ["/bin/sh", "-c", str(work.command)]
        self.tree.start(argv, env, work.folder, (self.output, theirs), cpus=cpus)
        os.close(theirs)

    def has_stepped(self) -> bool:
        return (
            bool(self.progress.times) if self.progress else '"step"' in read_text(self.events_file)
        )

    def close(self, log: Log) -> None:
        log.drain_waiting(self.output)
        self.tree.close()
        os.close(self.output)


def with_interpreter(launch: Launch, tree: Tree) -> str:
    """A PATH on which `python` is the configured interpreter; else the shell's, or else ours."""
    path = launch.env.get("PATH", os.defpath)
    if not launch.cell.python:
        return f"{path}:{os.path.dirname(sys.executable)}"
    # Not links: through one, a venv would lose itself.
    shim = f'#!/bin/sh\nexec {shlex.quote(launch.executable)} "$@"\n'
    tree.programs = dict.fromkeys(("python", "python3"), os.fsencode(shim))
    return f"{tree.folder}/bin:{os.path.dirname(launch.executable)}:{path}"


class CommandRun:
    """Runs the command to its end or to `stop_after`; what it saw is left in the attributes."""

    counters: Counters
    events: list[Events]
    saved: downloads.Saved

    def __init__(self, launch: Launch, timeout: float, log: Log) -> None:
        self.side, self.work = launch.side, launch.work
        self.timeout, self.log = timeout, log
        self.counts_steps = bool(self.work.stop_after or self.work.progress)
        self.memory_mb = 0.0
        self.copies: list[Copy] = []
        with contextlib.ExitStack() as stack:
            for rank in range(launch.layout.workers):
                self.copies.append(Copy(launch, rank))
                stack.callback(self.copies[-1].close, log)
            self.launched = self.watched_from = time.monotonic()
            self._follow()
            self.events = [
                Events.parse(read_text(copy.events_file), self.watched_from) for copy in self.copies
            ]
            first_step = min(self.step_times()[0], default=None)
            has_ended = self.copies[0].ending is not None
            self.saved = downloads.save(self.copies[0].tree, first_step, has_ended)

    def step_times(self) -> list[list[float]]:
        return [
            copy.progress.times if copy.progress else events.step_times
            for copy, events in zip(self.copies, self.events, strict=True)
        ]

    def _pids(self) -> list[int]:
        return [pid for copy in self.copies for pid in copy.tree.pids()]

    def _note_memory(self) -> None:
        self.memory_mb = max(self.memory_mb, memory.peak_mb(self._pids()) or 0.0)

    def _watch(self) -> Watcher:
        watcher = Watcher(self._pids, [copy.tree.keeper for copy in self.copies])
        watcher.open()
        self.watched_from = time.monotonic()
        return watcher

    def _follow(self) -> None:
        deadline = self.launched + (self.work.stop_after or self.timeout)
        watcher, next_sample = self._watch(), self.launched + SAMPLE_GAP_S
        starting, spent_s = self.counts_steps, -SAMPLING_ADVANCE_S
        while any(copy.ending is None for copy in self.copies) and time.monotonic() < deadline:
            self._read(min(deadline, next_sample))
            raise_if_paused()
            if starting and all(copy.has_stepped() for copy in self.copies):
                watcher, starting = self._watch(), False  # imports say nothing about the steps
            if time.monotonic() >= next_sample:
                spent_s -= time.thread_time()
                if not starting:
                    watcher.sample()
                    if watcher.samples % MEMORY_EVERY == 1:
                        self._note_memory()
                spent_s += time.thread_time()
                affordable = self.launched + spent_s / SAMPLING_SHARE
                next_sample = max(affordable, time.monotonic() + SAMPLE_GAP_S)
        watcher.close()
        watcher.read_maps()
        self.counters = watcher.counters()
        if any(copy.ending is None for copy in self.copies):
            self._note_memory()
            if not self.work.stop_after:
                raise CellError(
                    f"the command ran longer than the timeout of {self.timeout:g} s; "
                    "raise `timeout`, or set `stop_after` to time only its first steps",
                    self.side,
                )

    def _read(self, until: float) -> None:
        outputs = {copy.output: copy for copy in self.copies if copy.is_open}
        statuses = {copy.tree.status: copy for copy in self.copies if copy.ending is None}
        wait_s = max(0, until - time.monotonic())
        for fd in select.select([*outputs, *statuses], [], [], wait_s)[0]:
            if copy := outputs.get(fd):
                chunk = self.log.drain(fd)
                copy.is_open = bool(chunk)
                if copy.progress:
                    copy.progress.feed(chunk, time.monotonic())
            else:
                ending = statuses[fd].ending = statuses[fd].tree.ending()
                if ending.code:
                    how = describe_exit(_as_subprocess_code(ending.code))
                    raise CellError(f"the command {how}", self.side)


def _as_subprocess_code(status: int) -> int:
    """A shell reports a child's death by signal N as 128 + N, where Python has -N."""
    number = status - 128
    return -number if 0 < number <= signal.SIGSYS else status
