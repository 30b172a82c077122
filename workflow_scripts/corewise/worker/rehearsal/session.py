"""Sets a rehearsal up in one process, and reports it at the process's exit."""

from __future__ import annotations

import atexit
import builtins
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from corewise.records.rehearsal import Cuts
from corewise.worker.imports import after_import
from corewise.worker.own_code import is_own
from corewise.worker.rehearsal import output, source
from corewise.worker.rehearsal.loops import Loops
from corewise.worker.rehearsal.record import Record
from corewise.worker.rehearsal.tensors import Tensors
from corewise.worker.rehearsal.turns import TurnTaker
from corewise.worker.script import seeding
from corewise.worker.script.reporter import Reporter

# In a nudged run, clocks go this many times as fast, and jump at each reading by the user's code.
CLOCK_RATE = 7
CLOCK_JUMP_S = 61
AS_RECORDED = ("counts", "models", "precision", "threads", "repeated_calls")


def rehearse(reporter: Reporter, cuts: dict[str, Any], nudge: int, address: str) -> None:
    """`cuts` has the fields of `Cuts`. A `nudge` makes this a run that sets the tolerances."""
    asked, turns = Cuts(**cuts), TurnTaker(address)
    began, loops, record = (
        turns.clock(),
        Loops(asked, turns, reporter.tell),
        Record(asked.is_recorded, asked.options),
    )
    setattr(builtins, source.LOOPS, loops)
    seeding.seed_as_they_load(asked.seed)
    output.watch_prints(loops, record)
    output.watch_files(loops, record)
    _count_threads(record)
    if nudge:
        skew_clocks()

    def on_torch(torch: Any) -> None:
        seeding.seed_loaders(torch, asked.seed, loops.untimed, record.draws.add)
        Tensors(torch, loops, record, nudge)

    def report() -> None:
        if not (loops.activity and loops.thread and os.environ.get("RANK", "0") == "0"):
            return
        ended, parts = turns.clock(), loops.parts()
        output.read_files(record)
        found = {
            "parts": list(map(vars, parts)),
            "loops": list(map(vars, loops.seen.values())),
            "samples": list(map(vars, record.samples)),
            "files": sorted(record.files),
            "draws": sorted(record.draws),
            **{name: getattr(record, name) for name in AS_RECORDED},
            "imports_s": (loops.imported_at or began) - began,
            "active_s": ended - loops.active_since,
            "is_sampled": loops.is_sampled,
        }
        reporter.tell(rehearsal=found, rehearsed_s=turns.clock() - began)

    after_import("torch", on_torch)
    atexit.register(report)


def _count_threads(record: Record) -> None:
    """Those that the script starts itself, or through a pool of the standard library's."""
    plain = threading.Thread.start

    @functools.wraps(plain)
    def start(thread: threading.Thread) -> None:
        record.threads += output.is_users_own(sys._getframe(1))
        plain(thread)

    threading.Thread.start = start  # type: ignore[method-assign,assignment]


def skew_clocks() -> None:
    """Every printed duration or rate then differs from the first run's, and so is left out."""
    jumps = 0

    def skewed(plain: Callable[[], Any], per_second: int, is_for_timeouts: bool) -> Any:
        began = plain()

        @functools.wraps(plain)
        def read() -> Any:
            nonlocal jumps
            if not is_own(sys._getframe(1).f_code.co_filename):
                return plain() if is_for_timeouts else began + CLOCK_RATE * (plain() - began)
            jumps += 1
            return began + CLOCK_RATE * (plain() - began) + jumps * CLOCK_JUMP_S * per_second

        return functools.partial(read)  # like a built-in, it does not become a method in a class

    for name in ("time", "perf_counter", "process_time", "monotonic"):
        for suffix, per_second in (("", 1), ("_ns", 10**9)):
            clock = skewed(getattr(time, name + suffix), per_second, name == "monotonic")
            setattr(time, name + suffix, clock)
