"""Samples the stacks of a process tree, and its CPU time beside them."""

import contextlib
import json
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from corewise.profile import py_spy
from corewise.profile.py_spy import Spy, Trace
from corewise.sandbox import processes
from corewise.steps.sources import between
from corewise.system.counters import cpu_clock_s
from corewise.system.threads import is_python
from corewise.worker.observers.own_stacks import SIGNAL

# A sample takes from half a millisecond to three, by the depth of the stack.
MAIN_PER_S = 100
HELPER_PER_S = 50
# Workers and ranks are alike, so a few stand for all.
MOST_HELPERS = 4
# Workers that are started again and again would otherwise cost a py-spy each.
MOST_SPIES = 16
# Pausing a process means stopping each of its threads.
MOST_THREADS_PAUSED = 40
LOOK_EVERY_S = 0.1
# If py-spy ran for longer, it was starting up, during which it holds nothing.
LEAST_FREE_SHARE = 0.5


class Sampler:
    """Call `tick` every few milliseconds. With a `folder`, the processes are ours to disturb."""

    def __init__(self, pids: Callable[[], list[int]], folder: str | None = None) -> None:
        self.list_pids, self.folder = pids, folder
        self.main: int | None = None
        self.pids: list[int] = []
        self.spies: dict[int, Spy] = {}
        self.refusal = "" if py_spy.program() else py_spy.NOT_INSTALLED
        self.signalled: list[int] = []
        self.next_look = 0.0
        self.clocks_s: dict[int, float] = {}
        self.times: list[float] = []
        self.cpu_s: list[float] = []
        """Of the whole tree, up to each of `times`."""
        self.held_s: list[float] = []
        """How long the main process has been held by then: for as long as its py-spy has run."""
        self.traces: list[Trace] = []
        self.own_cpu_s = -_children_cpu_s()
        """What py-spy took, once it has stopped."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for spy in self.spies.values():
            spy.ask_to_stop()
        for spy in self.spies.values():
            spy.stop()
            self.traces += spy.traces()
        self._note_refusal()
        self.own_cpu_s += _children_cpu_s()
        for path in Path(self.folder).glob("stacks-*") if self.folder else ():
            self.traces += _written_by_itself(path)

    def tick(self) -> None:
        if time.monotonic() >= self.next_look:
            self._look()
            self.next_look = time.monotonic() + LOOK_EVERY_S
        total_s = self.cpu_s[-1] if self.cpu_s else 0.0
        for pid in self.pids:
            if (now_s := cpu_clock_s(pid)) is not None:
                # All the time of one that has begun since the first tick is new.
                total_s += now_s - self.clocks_s.get(pid, 0.0 if self.times else now_s)
                self.clocks_s[pid] = now_s
        self.times.append(time.monotonic())
        self.cpu_s.append(total_s)
        spy = self.spies.get(self.main or 0)
        held_s = cpu_clock_s(spy.process.pid) if spy and spy.pauses else None
        self.held_s.append(max([held_s or 0.0, *self.held_s[-1:]]))
        processes.send(self.signalled, SIGNAL)

    def free_share(self, began: float, ended: float) -> float:
        """Of that time, the part in which the main process was not held for a sample."""
        if not self.times or ended <= began:
            return 1.0
        before_s, after_s = (between(at, self.times, self.held_s) for at in (began, ended))
        return max(LEAST_FREE_SHARE, 1 - (after_s - before_s) / (ended - began))

    def _look(self) -> None:
        """A process that has lived through two looks is worth attaching to."""
        before, self.pids = self.pids, self.list_pids()
        lasting = [pid for pid in self.pids if pid in before or not self.times]
        pythons = [pid for pid in lasting if is_python(pid) and not processes.is_janitor(pid)]
        pythons.sort(key=lambda pid: pid != self.main)
        chosen = pythons[: 1 + MOST_HELPERS]
        self._note_refusal()
        if any(map(py_spy.is_free_threaded, chosen[:1])):
            self.refusal = py_spy.FREE_THREADED
        if self.refusal and self.folder:
            self.signalled = [pid for pid in chosen if SIGNAL in processes.signals(pid, b"SigCgt")]
        for pid in () if self.refusal else chosen:
            if pid not in self.spies and (pid == self.main or len(self.spies) < MOST_SPIES):
                pauses = bool(self.folder) and len(processes.threads_of(pid)) <= MOST_THREADS_PAUSED
                per_s = MAIN_PER_S if pid == chosen[0] else HELPER_PER_S
                self.spies[pid] = Spy(pid, per_s, pauses, self.folder)

    def _note_refusal(self) -> None:
        """One that could not attach because its process had ended says nothing about the rest."""
        alive = [spy for pid, spy in self.spies.items() if processes.is_alive(pid)]
        if alive and not self.refusal and all(spy.refusal for spy in alive):
            self.refusal = alive[0].refusal


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _written_by_itself(path: Path) -> list[Trace]:
    """A signal is answered late, so each stack stands for the time before it."""
    pid, before = int(path.name.partition("-")[2]), None
    found: dict[str, Trace] = {}
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # cut short
            at, stacks = json.loads(line)
            for thread, stack in stacks.items():
                trace = found.setdefault(thread, Trace(pid, is_main=thread == "main"))
                del trace.times[-1:], trace.stacks[-1:]
                trace.times += [before or at, at]
                trace.stacks += [tuple(map(tuple, stack)), ()]
            before = at
    return list(found.values())
