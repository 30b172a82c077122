"""One worker: a thread or process that takes steps and times them."""

from __future__ import annotations

import itertools
import os
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from corewise.records.errors import CellError, SkipError
from corewise.records.spec import Spec
from corewise.runtimes.ambient import exports_of
from corewise.worker import enforce, heap, native, observers, values
from corewise.worker.door import LATENCIES_PER_TURN
from corewise.worker.first_steps import own_score, step_first, train_first
from corewise.worker.plain.stepper import Stepper


@dataclass
class Built:
    """What the build in this process has shown. Threads share it."""

    cpus_at_start: int
    cpus_after_import: int
    overrides: list[str]
    pools: list[str] = field(default_factory=list)
    """The thread pools that were loaded by the end of the build."""
    first_batches: list[Any] = field(default_factory=list)


class Worker:
    size = 1

    def __init__(self, spec: Spec, built: Built, stepper: Stepper) -> None:
        self.spec, self.built, self.stepper = spec, built, stepper
        self.task, self.seat = stepper.task, stepper.seat

    def each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        """Alone in the main thread, it is a crew of one."""
        return [getattr(self, method)(*arguments[0])]

    def first(self) -> dict[str, Any]:
        spec, stepper = self.spec, self.stepper
        # No earlier: a first optimizer imports much of torch, which would fill every gap again.
        if spec.heap_seed is not None and not spec.shares_build:
            heap.shuffle(spec.heap_seed)
        with enforce.skipping_what_fails(spec.settings):
            if self.task.shape == "training":
                first = train_first(spec, stepper)
            else:
                first = step_first(spec, stepper, self.built.first_batches)
            score = own_score(stepper) if spec.scores and self.seat.rank == 0 else None
        checking_s = time.monotonic() - first.stepped
        loader_workers, marks = (0, []) if self.task.dataset is None else self._open_loader()
        # Workers that shard a stream see other data than the baseline: nothing to compare.
        outputs = [] if marks and self.seat.size > 1 else first.outputs
        prefetched = int(self.task.loader.get("prefetch_factor") or 2)
        return {
            "ready_at": time.monotonic() - checking_s,
            "first_step_s": first.stepped - first.began,
            "steps": first.steps,
            "lockstep": self.seat.lockstep,
            "outputs": list(map(vars, outputs)),
            "score": score,
            "shard_marks": marks,
            "loader_workers": loader_workers,
            # So many steps use up all that they can have prepared while we rested.
            "loader_backlog": loader_workers * (prefetched + 1),
        }

    def turn(self, steps: int, lead_in: int) -> dict[str, Any]:
        stepper = self.stepper
        stepper.run(lead_in * stepper.tasks)
        untimed = len(stepper.latencies)
        self.seat.meet()
        observers.turn_page()
        started = time.monotonic()
        stepper.run(steps)
        ended = time.monotonic()
        observers.turn_page()
        done, losses = len(stepper.latencies), stepper.losses
        kept = random.Random(0).sample(range(done), min(done, LATENCIES_PER_TURN))
        return {
            "started": started,
            "ended": ended,
            "steps": done,
            "untimed_steps": untimed,
            "items": stepper.items(),
            "data_wait_s": None if self.task.dataset is None else stepper.data_wait_s,
            "loss": sum(losses) / len(losses) if losses else None,
            "latencies_s": [stepper.latencies[index] for index in kept],
        }

    def examine(self, profiled_steps: int, replayed_steps: int) -> dict[str, Any]:
        """Of threads that share a build, one takes these steps: torch has one profiler."""
        if self.seat.rank == 0 or not self.spec.shares_build:
            for _ in observers.installed().examine(profiled_steps, replayed_steps):
                self.stepper.run(1)
        return {}

    def read_back(self) -> dict[str, Any]:
        seen, cpus = native.describe_process(), os.sched_getaffinity(0)
        wanted = self.spec.native_threads
        if wanted is not None:
            # Loaded by a step, it has only the variables to go by, and they stop at the cores.
            late = [name for name in seen["pools"] if name not in self.built.pools]
            full = [name for name in late if len(cpus) == seen["pools"][name] < wanted]
            full += native.refusing(wanted, [name for name in seen["pools"] if name not in full])
            seen["at_ceiling"] = sorted({*seen["at_ceiling"], *full})
            for name, count in seen["pools"].items():
                if count != wanted and name not in full:
                    raise CellError(
                        f"asked for {wanted} native threads, but {name} has {count}: "
                        "the workload sets its own count inside its steps"
                    )
        if self.spec.masks and cpus != set(self.spec.masks[self.seat.rank]):
            raise CellError(
                f"asked to run on CPUs {self.spec.masks[self.seat.rank]}, "
                f"but runs on {sorted(cpus)}: the workload changes its affinity inside its steps"
            )
        enforce.verify(self.spec.settings, list(seen["pools"]), self.task.model)
        seen["cpus_at_start"] = self.built.cpus_at_start
        seen["cpus_after_import"] = self.built.cpus_after_import
        seen["overrides"] = self.built.overrides
        return {"read_back": seen, "exports": exports_of([self.task.model])}

    def _open_loader(self) -> tuple[int, list[str]]:
        """Starts the iterator that all turns use. Returns its workers, and each one's first batch.

        Only a stream's batches are marked, since only there two readers may get the same.
        """
        from corewise.worker.plain import batches

        spec, task, stepper = self.spec, self.task, self.stepper
        workers, is_stream = batches.loader_workers_of(spec, task), batches.is_iterable(task)
        if workers and spec.start_method == "spawn" and (error := batches.pickling_error(task)):
            raise SkipError(f"spawn needs a dataset that can be pickled: {error}")
        if workers or is_stream:
            stepper.batches = batches.stream(spec, task, self.seat, workers)
        firsts = list(itertools.islice(stepper.batches, max(1, workers)))
        stepper.batches = itertools.chain(firsts, stepper.batches)
        return workers, [values.mark(batch) for batch in firsts] if is_stream else []
