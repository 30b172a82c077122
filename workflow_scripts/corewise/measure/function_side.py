"""One side of a round for a `use:` workload: a worker that lives through all its turns."""

import json
import math
import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, Self

from corewise.changes import is_costly, is_other_work
from corewise.config.variables import lifts_binding
from corewise.measure.launch import Launch, check_reach
from corewise.measure.link import Link, replies
from corewise.measure.outputs import compare, has_nan, keeps_state
from corewise.measure.pace import NO_LEAD_IN_FROM_S, WATCH_S, Pace, steps_in_turn
from corewise.processes.log import Log
from corewise.records.cells import Cell, Layout
from corewise.records.counters import Counters
from corewise.records.exports import ExportUse
from corewise.records.modes import MODES, WITH_DATASET
from corewise.records.rounds import ReadBack, SideRecord, Turn
from corewise.records.spec import Setup, Spec
from corewise.records.work import Profile, Work
from corewise.system import memory
from corewise.system.counters import Watcher
from corewise.worker.values import Output

# Enough for lazy initialisation, the JIT's profiling runs and malloc's moving thresholds.
WARM_UP_STEPS = 4
WARM_UP_S = 0.015
# Beside steps this long, what a later one still has to set up does not show.
WARM_ANYWAY_S = 0.25
LATENCIES_PER_ROUND = 200
# A race takes two.
LEAST_CHECKED_STEPS = 2


def make_setup(work: Work, cell: Cell, layout: Layout, masks: list[list[int]] | None) -> Setup:
    return Setup(
        use=os.path.expanduser(str(work.use)),
        params=json.loads(work.params) | layout.params,
        workers=layout.workers,
        native_threads=layout.native_threads,
        loader_workers=layout.loader_workers,
        masks=masks,
        preload=work.interpreters[cell.python].profile.shared_imports,
        as_today=layout.as_today,
        start_method=layout.start_method,
    )


def mask_count(layout: Layout) -> int:
    return layout.workers + (layout.loader_workers or 0)


def make_spec(launch: Launch) -> Spec:
    work, layout, masks = launch.work, launch.layout, launch.pinned
    if masks is None and lifts_binding(layout, launch.env):
        masks = [sorted(os.sched_getaffinity(0))] * mask_count(layout)
    return Spec(
        **vars(make_setup(work, launch.cell, layout, masks)),
        engine=MODES[layout.mode].engine,
        settings=layout.settings,
        heap_seed=launch.heap_seed,
        checked_steps=WARM_UP_STEPS if launch.scores else _checked_steps(work.profile),
        scores=launch.scores,
        is_forked=launch.importer is not None,
    )


def stored_latencies(latencies_s: Sequence[float]) -> list[float]:
    kept = random.Random(0).sample(latencies_s, min(len(latencies_s), LATENCIES_PER_ROUND))
    return [float(f"{seconds:.4g}") for seconds in kept]


def _checked_steps(profile: Profile) -> int:
    """A survey, which has no profile yet, takes one."""
    if profile.shape is None:
        return 1
    return WARM_UP_STEPS if profile.step_s < WARM_ANYWAY_S else LEAST_CHECKED_STEPS


class FunctionSide:
    mirrored = True
    core: int | None = None
    # Known once it is warm.
    start: dict[str, Any]
    watcher: Watcher
    steps_per_s: float
    exports: list[ExportUse]
    outputs: Sequence[Output]

    def __init__(self, launch: Launch, pace: Pace, timeout: float, log: Log) -> None:
        self.launch, self.pace, self.timeout = launch, pace, timeout
        self.turns: list[Turn] = []
        self.latencies_s: list[float] = []
        self.watched: Counters | None = None
        self.link = Link(launch, log)
        self.link.send("start", **asdict(make_spec(launch)))

    @classmethod
    def await_builds(cls, sides: Sequence[Self]) -> None:
        starts = replies([side.link for side in sides], sides[0].timeout, "the build")
        for side, start in zip(sides, starts, strict=True):
            side.link.tree.suspend()
            side.start = start

    @property
    def least_turn_s(self) -> float:
        return self.multiple / self.steps_per_s

    def take_turn(self, number: int, turn_s: float) -> Turn:
        done, busy = self._run(self._steps(turn_s), self._lead_in(), self.watcher)
        has_data = self.launch.work.profile.shape in WITH_DATASET
        loss = done["loss"]
        turn = Turn(
            number=number,
            started_at=time.time() - (time.monotonic() - done["started"]),
            steps=done["steps"],
            items=done["items"],
            wall_s=done["wall_s"],
            cpu_s=busy * done["wall_s"],
            data_wait_s=done["data_wait_s"] if has_data else None,
            loss=loss if loss is not None and math.isfinite(loss) else None,
            trained_steps=self.total_steps,
        )
        self.turns.append(turn)
        self.latencies_s += done["latencies_s"]
        # The running mean, not the last turn: a turn's length must not follow the noise.
        self.steps_per_s = sum(t.steps for t in self.turns) / sum(t.wall_s for t in self.turns)
        return turn

    def finish(self, is_sampled: bool) -> SideRecord:
        counters, tree = self.watcher.counters(), self.link.tree
        peak_mb = memory.peak_mb(tree.pids(), twin=tree.keeper if self.launch.importer else None)
        if is_sampled:
            watcher = self._watcher()
            watcher.read_maps()
            steps = steps_in_turn(max(WATCH_S, self.pace.turn_s), self.steps_per_s, self.multiple)
            self._run(steps, 0, watcher, sampled=True)
            self.watched = watcher.counters()
        if self.exports:  # the timed calls may have gone to torch
            self._read_back()
        return SideRecord(
            turns=self.turns,
            counters=counters,
            read_back=self.read_back,
            watched=self.watched,
            latencies_s=stored_latencies(self.latencies_s),
            startup_s=self.start["ready_at"] - self.link.launched,
            memory_mb=peak_mb,
            total_steps=self.total_steps,
            loader_workers=self.start["loader_workers"],
            masks=self.launch.pinned,
            unsharded=self.start["unsharded"],
            exports=self.exports,
            score=self.start["score"],
        )

    def likeness(self, baseline: Self) -> dict[str, Any]:
        if is_other_work(self.launch.cell.settings):
            return {}
        return {
            "output_error": compare(baseline.outputs, self.outputs),
            "checked_steps": sum(output.steps for output in self.outputs),
            "has_nan": has_nan(self.outputs),
            "keeps_state": keeps_state(baseline.outputs),
        }

    def beside(self, other: Self, record: SideRecord) -> SideRecord:
        return record

    def ask(self, request: str, sample: Callable[[], None] | None, **given: Any) -> dict[str, Any]:
        """While it is not suspended."""
        self.link.send(request, **given)
        return replies([self.link], self.timeout, "its inspection", sample)[0]

    def close(self) -> None:
        self.link.close()

    def warm_up(self) -> None:
        layout, start = self.launch.layout, self.start
        self.outputs = [Output(**output) for output in start["outputs"]]
        self.total_steps: int = start["steps"]
        self.concurrent = 1 if MODES[layout.mode].engine == "ddp" else layout.workers
        self.multiple: int = self.concurrent * max(1, start["loader_workers"])
        self.steps_per_s = self.concurrent / max(start["first_step_s"], 1e-9)
        # With `steps` fixed and this slow, there is nothing to calibrate and one step is warm-up.
        fixed = self.launch.work.steps and not is_costly(layout.settings)
        steps = self.multiple
        while not (fixed and self.concurrent / self.steps_per_s >= NO_LEAD_IN_FROM_S):
            done, _ = self._run(steps, start["loader_backlog"])
            self.steps_per_s = done["steps"] / max(done["wall_s"], 1e-9)
            warm = (
                self.total_steps >= WARM_UP_STEPS * self.concurrent
                or done["wall_s"] > WARM_ANYWAY_S
            )
            if warm and done["wall_s"] >= WARM_UP_S:
                break
            steps = max(steps, steps_in_turn(1.5 * WARM_UP_S, self.steps_per_s, self.multiple))
            if done["wall_s"] < WARM_UP_S:
                steps += self.multiple
        self._read_back()
        check_reach(self.launch, self.read_back)
        memory.forget_peaks(self.link.tree.pids())
        self.watcher = self._watcher()

    def _read_back(self) -> None:
        self.link.tree.resume()
        self.link.send("read_back")
        [seen] = replies([self.link], self.timeout, "reading back")
        self.link.tree.suspend()
        self.exports = [ExportUse(**use) for use in seen.pop("exports")]
        self.read_back = ReadBack(**seen)

    def _watcher(self) -> Watcher:
        return Watcher(self.link.tree.pids, [self.link.tree.keeper])

    def _steps(self, turn_s: float) -> int:
        if course := self.pace.course:
            # Each process that takes steps of its own has a cycle of its own.
            copies = self.concurrent if MODES[self.launch.layout.mode].has_processes else 1
            end = course.end_of(len(self.turns) + 1, copies, self.multiple)
            return max(1, end - sum(turn.steps for turn in self.turns))
        fixed = None if self.pace.is_unbroken else self.launch.work.steps
        return fixed or steps_in_turn(turn_s, self.steps_per_s, self.multiple)

    def _lead_in(self) -> int:
        return self.pace.lead_in(self.concurrent / self.steps_per_s, self.start["loader_backlog"])

    def _run(
        self, steps: int, lead_in: int, watcher: Watcher | None = None, sampled: bool = False
    ) -> tuple[dict[str, Any], float]:
        """Counters are read while the tree is suspended, so they cost the turn nothing."""
        self.link.send("turn", steps=steps, lead_in=lead_in, core=self.core)
        if watcher:
            watcher.open()
        self.link.tree.resume()
        sample = watcher.sample if watcher and sampled else None
        [done] = replies([self.link], self.timeout, "a turn", sample)
        self.link.tree.suspend()
        self.core = done["core"] if self.launch.layout.workers == 1 else None
        self.total_steps += done["steps"] + done["untimed_steps"]
        return done, watcher.close() if watcher else 0.0
