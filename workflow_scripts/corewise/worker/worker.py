"""One worker: a thread or process that takes steps and times them."""

from __future__ import annotations

import array
import collections.abc
import itertools
import os
import random
import threading
import time
from dataclasses import replace
from typing import Any, NamedTuple

from corewise.records.errors import CellError
from corewise.records.spec import Spec
from corewise.runtimes.ambient import random_state
from corewise.worker import enforce, heap, native, observers, values
from corewise.worker.build import Built
from corewise.worker.group import LATENCIES_PER_TURN, split
from corewise.worker.steps import Stepper
from corewise.worker.task import seed

CHECKED_TRAINING_STEPS = 5
LOADING = threading.Lock()


class FirstSteps(NamedTuple):
    began: float
    stepped: float
    """When the first of them ended."""
    steps: int
    outputs: list[values.Output]


class Worker:
    lockstep = False
    """Whether all workers take every step together, each with a part of the batch."""

    def __init__(
        self, spec: Spec, built: Built, rank: int = 0, size: int = 1, barrier: Any = None
    ) -> None:
        self.spec, self.built, self.rank, self.size = spec, built, rank, size
        self.task = built.task
        self.shares_build = spec.engine == "threads"
        self.meet = barrier.wait if barrier else lambda: None
        self.stepper = Stepper(self.task, spec.settings)
        self.loop: Any = None
        self.latencies = array.array("d")
        self.loader_workers = 0
        if self.task.dataset is not None:
            own = int(self.task.loader.get("num_workers", 0))
            self.loader_workers = own if spec.loader_workers is None else spec.loader_workers
        self.join_others()
        if self.task.shape == "training":
            self.stepper.optimizer = self.task.optimizer(self.task.model.parameters())
            enforce.after_optimizer(spec.settings, self.stepper.optimizer)

    def join_others(self) -> None:
        """Share what the mode shares, before the optimizer takes hold of the weights."""

    def first(self) -> dict[str, Any]:
        """Take the first steps, untimed, and keep their outputs to compare with the baseline's."""
        # No earlier: a first optimizer imports much of torch, which would fill every gap again.
        if self.spec.heap_seed is not None and not self.shares_build:
            heap.shuffle(self.spec.heap_seed)
        has_data = self.task.dataset is not None
        with enforce.skipping_what_fails(self.spec.settings):
            first = self._train_first() if self.task.shape == "training" else self._step_first()
            score = self.stepper.score() if self.spec.scores and self.rank == 0 else None
        checking_s = time.monotonic() - first.stepped
        marks, backlog = self._open_loader() if has_data else ([], 0)
        # Workers that shard a stream see other data than the baseline: nothing to compare.
        outputs = [] if marks and self.size > 1 else first.outputs
        return {
            "ready_at": time.monotonic() - checking_s,
            "first_step_s": first.stepped - first.began,
            "steps": first.steps,
            "outputs": list(map(vars, outputs)),
            "score": score,
            "shard_marks": marks,
            "loader_workers": self.loader_workers,
            "loader_backlog": backlog,
        }

    def _train_first(self) -> FirstSteps:
        shares = split(CHECKED_TRAINING_STEPS, 1 if self.lockstep else self.size)
        steps = shares[0 if self.lockstep else self.rank]
        # Loaded here and not by loader workers, whose random augmentations would differ.
        seed()
        self.stepper.batches = self._stream(0)
        began = time.monotonic()
        self.run(min(1, steps))
        stepped = time.monotonic()
        self.run(max(0, steps - 1))
        self.meet()
        if self.rank > 0:
            return FirstSteps(began, stepped, steps, [])
        loss = values.Output.of(self._loss_so_far(), CHECKED_TRAINING_STEPS)
        return FirstSteps(began, stepped, steps, [loss])

    def _step_first(self) -> FirstSteps:
        """Threads share the checked steps, and take them at once. A process takes them all."""
        checked = self.spec.checked_steps
        own = range(self.rank, checked, self.size) if self.shares_build else range(checked)
        is_kept = self.shares_build or self.rank == 0
        began = time.monotonic()
        if self.task.dataset is not None and own:
            self._load_checked_batches(own)
        load_s, before = (time.monotonic() - began) / checked, random_state()
        self.meet()
        began = time.monotonic()
        outputs, stepped = self.take_checked(len(own)) if own else ([], began)
        self.meet()
        varies_anyway = self.task.dataset is not None or random_state() != before
        outputs = [replace(output, varies_anyway=varies_anyway) for output in outputs]
        if self.task.dataset is not None:
            self.stepper.batches = self._stream(0)
        return FirstSteps(began - load_s, stepped, len(own), outputs if is_kept else [])

    def take_checked(self, steps: int) -> tuple[list[values.Output], float]:
        """Their outputs, and when the first ended."""
        outputs, ends = [], []
        for _ in range(steps):
            output = self._first_step()
            ends.append(time.monotonic())
            outputs.append(values.Output.of(output))
        return outputs, ends[0]

    def _load_checked_batches(self, own: range) -> None:
        """The baseline's first batches, with its random augmentations."""
        from corewise.worker import batches

        with LOADING:
            loaded = self.built.first_batches
            if not loaded:
                seed()
                stream = batches.stream(self.task, batches.Share())
                loaded += itertools.islice(stream, self.spec.checked_steps)
        self.stepper.batches = (loaded[index] for index in own)

    def turn(self, steps: int, lead_in: int) -> dict[str, Any]:
        self.run(lead_in)
        untimed = len(self.latencies)
        self.meet()
        observers.turn_page()
        started = time.monotonic()
        self.run(steps)
        ended = time.monotonic()
        observers.turn_page()
        done, losses = len(self.latencies), self.stepper.losses
        kept = random.Random(0).sample(range(done), min(done, LATENCIES_PER_TURN))
        return {
            "started": started,
            "ended": ended,
            "steps": done,
            "untimed_steps": untimed,
            "items": self.stepper.items(done),
            "data_wait_s": self.stepper.data_wait_s,
            "loss": sum(losses) / len(losses) if losses else None,
            "latencies_s": [self.latencies[index] for index in kept],
        }

    def examine(self, profiled_steps: int, replayed_steps: int) -> dict[str, Any]:
        """Of threads that share a build, one takes these steps: torch has one profiler."""
        if self.rank == 0 or not self.shares_build:
            for _ in observers.installed().examine(profiled_steps, replayed_steps):
                self.run(1)
        return {}

    def run(self, steps: int) -> None:
        self.stepper.reset()
        self.latencies = array.array("d")
        step, note, clock = self.stepper.step, self.latencies.append, time.monotonic
        with self.stepper.context():
            if self.loop is not None:
                self.loop.run_until_complete(self.run_async(steps))
                return
            before = clock()
            for _ in range(steps):
                step()
                after = clock()
                note(after - before)
                before = after

    async def run_async(self, steps: int) -> None:
        for _ in range(steps):
            before = time.monotonic()
            result = self.stepper.step()
            if isinstance(result, collections.abc.Awaitable):
                await result
            self.latencies.append(time.monotonic() - before)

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
        if self.spec.masks and cpus != set(self.spec.masks[self.rank]):
            raise CellError(
                f"asked to run on CPUs {self.spec.masks[self.rank]}, but runs on {sorted(cpus)}: "
                "the workload changes its affinity inside its steps"
            )
        enforce.verify(self.spec.settings, list(seen["pools"]), self.task.model)
        return {
            **seen,
            "cpus_at_start": self.built.cpus_at_start,
            "cpus_after_import": self.built.cpus_after_import,
            "overrides": self.built.overrides,
            "exports": enforce.exports(self.spec.settings, [self.task.model]),
        }

    def _first_step(self) -> Any:
        with self.stepper.context():
            output = self.stepper.step()
            if isinstance(output, collections.abc.Awaitable):
                output = self.event_loop().run_until_complete(output)
        return output

    def event_loop(self) -> Any:
        if self.loop is None:
            import asyncio  # 20 ms, which most workloads need not pay

            self.loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self.loop)
        return self.loop

    def _stream(self, workers: int) -> collections.abc.Iterator[Any]:
        from corewise.worker import batches

        share = batches.Share(self.rank, self.size, self.lockstep)
        masks = self.spec.masks[self.size :] if self.spec.masks else None
        start_method = self.spec.start_method
        if start_method is None:
            start_method = batches.usual_start_method(self.task) if self.spec.as_today else "fork"
        return batches.stream(self.task, share, workers, start_method, masks)

    def _loss_so_far(self) -> float:
        from corewise.worker import batches

        seed()
        return self.stepper.evaluate(next(batches.stream(self.task, batches.Share())))

    def _open_loader(self) -> tuple[list[str], int]:
        """Start the one iterator that all turns use; mark each reader's first batch of a stream."""
        from corewise.worker import batches

        if self.loader_workers or batches.is_iterable(self.task):
            self.stepper.batches = self._stream(self.loader_workers)
        firsts = list(itertools.islice(self.stepper.batches, max(1, self.loader_workers)))
        self.stepper.batches = itertools.chain(firsts, self.stepper.batches)
        marks = [values.mark(batch) for batch in firsts] if batches.is_iterable(self.task) else []
        return marks, batches.backlog(self.task, self.loader_workers)
