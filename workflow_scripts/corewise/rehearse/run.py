"""Runs versions of a script to their last lines, with their long loops cut short, in turns."""

import contextlib
import json
import math
import select
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from corewise.measure import changed_script
from corewise.measure.command_copy import Copy
from corewise.measure.doorway import Doorway
from corewise.measure.launch import OFFLINE, QUIET_TRACKERS, Launch
from corewise.processes import failures
from corewise.processes.log import Log
from corewise.processes.view import View
from corewise.records.errors import RefusalError
from corewise.records.orders import Order
from corewise.records.rehearsal import MISALIGNED, ONLY_TRAINING, Cuts, Rehearsal
from corewise.records.rounds import SideRecord, Turn
from corewise.records.steps import KINDS
from corewise.rehearse import edits
from corewise.rehearse.reports import NO_MODEL, joined
from corewise.system import memory
from corewise.system.counters import Watcher
from corewise.system.pausing import raise_if_paused

# Shorter turns cancel more drift, but each begins with cold caches.
TURN_S = 0.25
# Five of the kernel's usual periods: a side cannot live on quota that the other left unused.
QUOTA_TURN_S = 0.5
# Reading it takes some milliseconds.
MEMORY_EVERY_TURNS = 8
TOO_LONG = "a library goes through a long list"


class Run:
    """One version of the script. It starts at once, and waits at the end of its imports."""

    def __init__(self, launch: Launch, log: Log, cuts: Cuts, limit_s: float, **asked: Any) -> None:
        self.launch, self.log, self.cuts, self.limit_s = launch, log, cuts, limit_s
        self.failure: Rehearsal | None = None
        self.turns: list[Turn] = []
        self.events: dict[str, int] = {}
        self.core: int | None = None
        self.ran_s = self.imports_s = self.memory_mb = 0.0
        self.is_held = False
        self.door = Doorway()
        asked = {"cuts": asdict(cuts), "address": self.door.address, **asked}
        try:
            self.copy = Copy(launch, 0, log, kinds=[], rehearsal=asked, heap_seed=launch.heap_seed)
        except RefusalError:
            self.door.close()
            raise
        self.resumed_at = time.monotonic()
        self.watcher = Watcher(self.copy.tree.pids, [self.copy.tree.keeper])

    @property
    def is_over(self) -> bool:
        return bool(self.failure or self.copy.ending)

    @property
    def progress(self) -> float:
        """Versions that line up are kept at the same place, so that like meets like noise."""
        if self.cuts.limits:
            return sum(self.events.values())
        return (self.ran_s - self.imports_s) * (
            1 if self.launch.side == "baseline" else self.cuts.pace
        )

    def advance(self, number: int, turn_s: float, core: int | None) -> None:
        before, ran_s, started_at = self.events, self.ran_s, time.time()
        self.imports_s = self.imports_s or ran_s
        self.watcher.open()
        self.is_held, self.resumed_at = False, time.monotonic()
        self.door.send([turn_s, core])
        self.copy.tree.resume()
        wait_for([self])
        if not self.is_held:
            return
        steps, wall_s = self.launch.work.profile.steps, self.ran_s - ran_s
        kinds = (kind for kind in KINDS if kind in self.events)
        kind = steps.kind if steps and steps.kind in self.events else next(kinds, "")
        count = self.events.get(kind, 0) - before.get(kind, 0)
        items = count * (steps.items if steps and steps.kind == kind else 1)
        cpu_s = self.watcher.close() * wall_s
        self.turns.append(Turn(number, started_at, count, items, wall_s, cpu_s))
        if len(self.turns) % MEMORY_EVERY_TURNS == 0:
            self.memory_mb = max(self.memory_mb, memory.peak_mb(self.copy.tree.pids()) or 0.0)

    def read(self, fd: int) -> None:
        if fd in self.copy.descriptors:
            try:
                self.copy.read(fd)
            except RefusalError as error:
                self.failure = failure_of(error, self.log, self.launch)
        elif line := self.door.read(self.copy.tree.pids):
            self.events, self.core = (json.loads(line)[name] for name in ("events", "core"))
            self.is_held = True
        if self.is_held or self.is_over:
            self.ran_s += time.monotonic() - self.resumed_at
            self.copy.tree.suspend()

    def record(self) -> SideRecord:
        copy = self.copy
        copy.events.read_new()
        if copy.events.told("misaligned"):
            self.failure = Rehearsal(MISALIGNED, is_out_of_time=True)
        for name, length, kept in copy.events.told("sample"):
            self.failure = Rehearsal(TOO_LONG, cuts=Cuts(sample=(name, length, kept)))
        found = self.failure or joined(copy, self.cuts, self.ran_s)
        read_back = copy.events.read_back()
        record = SideRecord(
            turns=self.turns,
            counters=self.watcher.counters(),
            read_back=read_back,
            memory_mb=max(self.memory_mb, copy.ending.largest_rss_mb if copy.ending else 0.0),
            overruled=copy.overruled(read_back),
            masks=self.launch.pinned,
            rehearsal=found,
        )
        if not found.failure:
            step_s = found.stepping_s / max(1, found.stepping[0].count)
            record = replace(record, latencies_s=[step_s], startup_s=found.startup_s)
        return changed_script.with_changes(record, copy, None)

    def close(self) -> None:
        self.door.close()
        self.copy.close()


def rehearse(
    launches: Sequence[Launch], logs: Sequence[Log], order: Order, number: int, has_quota: bool
) -> list[SideRecord]:
    """The original comes first. Whatever a script does, this returns: a failure is recorded."""
    limit_s = order.timeout or launches[0].work.timeout
    if order.cuts:
        return _in_turns(launches, logs, Cuts(**json.loads(order.cuts)), limit_s, number, has_quota)
    seed = time.time_ns() % 2**31  # a new one for each pair of versions
    ways = [Cuts(level, seed) for level in range(ONLY_TRAINING + 1)]
    log, ways[0] = logs[0], replace(ways[0], may_ask_for_sample=True)
    while ways:
        [record] = _in_turns(launches, [log], way := ways.pop(0), limit_s, 1, has_quota)
        log, found = Log(), record.rehearsal
        assert found
        if found.failure == TOO_LONG:
            ways[:0] = [Cuts(seed=seed, sample=found.cuts.sample), Cuts(seed=seed)]
        elif way.sample and (found.failure or found.is_cut):
            continue  # its other loops would not be counted
        elif not found.failure or found.is_out_of_time or found.failure == NO_MODEL:
            break
    return [record]


def _in_turns(
    launches: Sequence[Launch],
    logs: Sequence[Log],
    cuts: Cuts,
    limit_s: float,
    number: int,
    has_quota: bool,
) -> list[SideRecord]:
    runs: list[Run] = []
    with contextlib.ExitStack() as stack:
        for launch, log in zip(launches, logs, strict=True):
            edited = edits.edited_lines(launch)
            nudge = 0 if runs else number - 1
            runs.append(Run(_sealed(launch, cuts), log, cuts, limit_s, nudge=nudge, edited=edited))
            stack.callback(runs[-1].close)
        wait_for(runs)
        turn_s = math.inf if len(runs) == 1 else QUOTA_TURN_S if has_quota else TURN_S
        turn, core = 0, None
        while not runs[0].failure and (going := [run for run in runs if not run.is_over]):
            turn += 1
            run = min(going[:: 1 if number % 2 else -1], key=lambda one: one.progress)
            run.advance(turn, turn_s, core)
            core = run.core
        return [edits.with_unreached(run.record(), run.copy) for run in runs]


def wait_for(runs: Sequence[Run]) -> None:
    """Until each is held, or over."""
    while running := [run for run in runs if not (run.is_held or run.is_over)]:
        now = time.monotonic()
        left_s = {run: run.limit_s - run.ran_s - (now - run.resumed_at) for run in running}
        first = min(running, key=left_s.__getitem__)
        if left_s[first] <= 0:
            reason = f"it had not ended after {first.limit_s:.0f} s"
            first.failure = Rehearsal(reason, is_out_of_time=True)
            first.copy.tree.suspend()
            continue
        owners = {
            fd: run for run in running for fd in (*run.door.descriptors, *run.copy.descriptors)
        }
        for fd in select.select(list(owners), [], [], left_s[first])[0]:
            if not (owners[fd].is_held or owners[fd].is_over):
                owners[fd].read(fd)
        raise_if_paused()


def failure_of(error: RefusalError, log: Log, launch: Launch) -> Rehearsal:
    reason, tail = failures.describe(error, log.text(), launch.work)
    last_line = tail.strip().rpartition("\n")[2]
    is_said = not last_line or last_line in reason or log.refused
    return Rehearsal(reason if is_said else f"{reason} ({last_line})")


def _sealed(launch: Launch, cuts: Cuts) -> Launch:
    """A cut run would save or upload a model that is barely trained, whatever the config allows."""
    work = replace(launch.work, private=True, network=False)
    hashes = launch.work.env.get("PYTHONHASHSEED") or str(cuts.seed)
    env = {**launch.env, **QUIET_TRACKERS, **OFFLINE, "PYTHONHASHSEED": hashes}
    view = View.of(work.folder, env, launch.cache)
    return replace(launch, work=work, env=env, view=view, checks=False, is_seeded=False)
