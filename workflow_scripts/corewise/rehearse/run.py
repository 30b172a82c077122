"""Runs versions of a script to their last lines, with their long loops cut short, in turns."""

import contextlib
import json
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from corewise.measure.command import CommandProcess
from corewise.measure.process import wait_for
from corewise.measure.program import OFFLINE, QUIET_TRACKERS, Program
from corewise.processes import failures
from corewise.processes.log import Log
from corewise.processes.view import View
from corewise.records.errors import RefusalError, TooSlowError
from corewise.records.orders import Order
from corewise.records.rehearsal import MISALIGNED, ONLY_TRAINING, Cuts, Rehearsal
from corewise.records.rounds import SideRecord, Turn
from corewise.records.steps import KINDS
from corewise.rehearse import edits
from corewise.rehearse.reports import NO_MODEL, joined
from corewise.system import memory
from corewise.system.counters import Watcher

# Shorter turns cancel more drift, but each begins with cold caches.
TURN_S = 0.25
# Five of the kernel's usual periods: a side cannot live on quota that the other left unused.
QUOTA_TURN_S = 0.5
# Reading it takes some milliseconds.
MEMORY_EVERY_TURNS = 8
TOO_LONG = "a library goes through a long list"


class Rehearsed:
    """One version of the script. It starts at once, and waits at the end of its imports."""

    def __init__(
        self, program: Program, log: Log, cuts: Cuts, limit_s: float, **asked: Any
    ) -> None:
        self.program, self.log, self.cuts, self.limit_s = program, log, cuts, limit_s
        self.failure: Rehearsal | None = None
        self.turns: list[Turn] = []
        self.ran_s = self.imports_s = self.memory_mb = 0.0
        hook = {"rehearsal": {"cuts": asdict(cuts), **asked}, "heap_seed": program.heap_seed}
        self.process = CommandProcess(program, 0, log, False, kinds=[], **hook)
        self.resumed_at = time.monotonic()
        self.watcher = Watcher(self.process.tree.pids, [self.process.tree.keeper])

    @property
    def is_over(self) -> bool:
        return bool(self.failure or self.process.ending)

    @property
    def events(self) -> dict[str, int]:
        return dict(self.process.report.get("events", {}))

    @property
    def progress(self) -> float:
        """Versions that line up are kept at the same place, so that like meets like noise."""
        if self.cuts.limits:
            return sum(self.events.values())
        pace = 1 if self.program.side == "baseline" else self.cuts.pace
        return (self.ran_s - self.imports_s) * pace

    def advance(self, number: int, turn_s: float, core: int | None) -> None:
        before, ran_s, started_at = self.events, self.ran_s, time.time()
        self.imports_s = self.imports_s or ran_s
        self.watcher.open()
        self.resumed_at = time.monotonic()
        self.process.ask("turn", seconds=turn_s, core=core)
        self.process.tree.resume()
        _await([self])
        if self.is_over:
            return
        steps, wall_s, events = self.program.work.profile.steps, self.ran_s - ran_s, self.events
        kinds = (kind for kind in KINDS if kind in events)
        kind = steps.kind if steps and steps.kind in events else next(kinds, "")
        count = events.get(kind, 0) - before.get(kind, 0)
        items = count * (steps.items if steps and steps.kind == kind else 1)
        cpu_s = self.watcher.close() * wall_s
        self.turns.append(Turn(number, started_at, count, items, wall_s, cpu_s))
        if len(self.turns) % MEMORY_EVERY_TURNS == 0:
            self.memory_mb = max(self.memory_mb, memory.peak_mb(self.process.tree.pids()) or 0.0)

    def fail(self, error: RefusalError) -> None:
        if isinstance(error, TooSlowError):
            reason = f"it had not ended after {self.limit_s:.0f} s"
            self.failure = Rehearsal(reason, is_out_of_time=True)
            return
        reason, tail = failures.describe(error, self.log.text(), self.program.work)
        last_line = tail.strip().rpartition("\n")[2]
        is_said = not last_line or last_line in reason or self.log.refused
        self.failure = Rehearsal(reason if is_said else f"{reason} ({last_line})")

    def record(self) -> SideRecord:
        process, ending = self.process, self.process.ending
        process.events.read_new()
        if process.events.told("misaligned"):
            self.failure = Rehearsal(MISALIGNED, is_out_of_time=True)
        for name, length, kept in process.events.told("sample"):
            self.failure = Rehearsal(TOO_LONG, cuts=Cuts(sample=(name, length, kept)))
        found = self.failure or joined(process, self.cuts, self.ran_s)
        peak_mb = max(self.memory_mb, ending.largest_rss_mb if ending else 0.0)
        record = SideRecord(self.turns, self.watcher.counters(), memory_mb=peak_mb, rehearsal=found)
        if not found.failure:
            step_s = found.stepping_s / max(1, found.stepping[0].count)
            record = replace(record, latencies_s=[step_s], startup_s=found.startup_s)
        return edits.with_unreached(process.completed(record), process)


def rehearse(
    programs: Sequence[Program], logs: Sequence[Log], order: Order, number: int, has_quota: bool
) -> list[SideRecord]:
    """The original comes first. Whatever a script does, this returns: a failure is recorded."""
    limit_s = order.timeout or programs[0].work.timeout
    if order.cuts:
        return _in_turns(programs, logs, Cuts(**json.loads(order.cuts)), limit_s, number, has_quota)
    seed = time.time_ns() % 2**31  # a new one for each pair of versions
    ways = [Cuts(level, seed) for level in range(ONLY_TRAINING + 1)]
    log, ways[0] = logs[0], replace(ways[0], may_ask_for_sample=True)
    while ways:
        [record] = _in_turns(programs, [log], way := ways.pop(0), limit_s, 1, has_quota)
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
    programs: Sequence[Program],
    logs: Sequence[Log],
    cuts: Cuts,
    limit_s: float,
    number: int,
    has_quota: bool,
) -> list[SideRecord]:
    runs: list[Rehearsed] = []
    with contextlib.ExitStack() as stack:
        for program, log in zip(programs, logs, strict=True):
            edited = edits.edited_lines(program)
            nudge = 0 if runs else number - 1
            runs.append(
                Rehearsed(_sealed(program, cuts), log, cuts, limit_s, nudge=nudge, edited=edited)
            )
            stack.callback(runs[-1].process.close)
        _await(runs)
        turn_s = math.inf if len(runs) == 1 else QUOTA_TURN_S if has_quota else TURN_S
        turn, core = 0, None
        while not runs[0].failure and (going := [run for run in runs if not run.is_over]):
            turn += 1
            run = min(going[:: 1 if number % 2 else -1], key=lambda one: one.progress)
            run.advance(turn, turn_s, core)
            core = run.process.report.get("core", core)
        return [run.record() for run in runs]


def _await(runs: Sequence[Rehearsed]) -> None:
    """Until each is held, or over. They have one limit, and were all resumed just now."""
    while busy := {
        one.program.side: one for one in runs if one.process.is_busy and not one.failure
    }:
        first = next(iter(busy.values()))
        left_s = first.limit_s - first.ran_s - (time.monotonic() - first.resumed_at)
        try:
            wait_for([one.process for one in busy.values()], left_s, "its rehearsal")
        except RefusalError as error:
            busy[error.side].fail(error)
    for run in runs:
        run.ran_s += max(0.0, run.process.heard_at - run.resumed_at)
        run.process.tree.suspend()


def _sealed(program: Program, cuts: Cuts) -> Program:
    """A cut run would save or upload a model that is barely trained, whatever the config allows."""
    work = replace(program.work, private=True, network=False)
    hashes = program.work.env.get("PYTHONHASHSEED") or str(cuts.seed)
    env = {**program.env, **QUIET_TRACKERS, **OFFLINE, "PYTHONHASHSEED": hashes}
    view = View.of(work.folder, env, program.cache)
    return replace(program, work=work, env=env, view=view, is_seeded=False)
