"""What one step is, for each shape of workload."""

from __future__ import annotations

import array
import contextlib
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from corewise.worker.task import Task
from corewise.worker.values import call, leading_size


@dataclass(frozen=True)
class Seat:
    """A worker's place among the others."""

    rank: int = 0
    size: int = 1
    barrier: Any = None
    lockstep: bool = False
    """Whether all take every step together, each with a part of the batch."""

    @property
    def parts(self) -> int:
        return self.size if self.lockstep else 1

    def meet(self) -> None:
        if self.barrier is not None:
            self.barrier.wait()


def split(total: int, parts: int) -> list[int]:
    each, left_over = divmod(total, parts)
    return [each + 1 if index < left_over else each for index in range(parts)]


def inputs_and_target(batch: Any) -> tuple[Any, Any]:
    is_pair = isinstance(batch, (tuple, list)) and len(batch) == 2
    return (batch[0], batch[1]) if is_pair else (batch, None)


class Stepper:
    """Takes one worker's steps. Its tallies are of the last `run`."""

    def __init__(
        self, task: Task, seat: Seat, batches: Iterator[Any], around: Callable[[], Any] | None
    ) -> None:
        """`around` makes the context manager for a forward pass."""
        self.task, self.seat, self.batches, self.around = task, seat, batches, around
        self.model = task.model
        self.optimizer: Any = None
        self.loop: Any = None
        self.tasks = 1
        """How many share the event loop, if there is one."""
        self.has_stepped = False
        self.step: Any = {
            "steps": task.step,
            "inputs": self._infer_inputs,
            "dataset": self._infer_batch,
            "training": self._train,
        }[task.shape]

    def run(self, steps: int) -> None:
        self.latencies = array.array("d")
        self.losses: list[float] = []
        self.batch_items = self.data_wait_s = 0.0
        with self.context():
            if steps and not (self.has_stepped or self.loop):
                self._first_step()
                steps -= 1
            if self.loop is None:
                self._run_plainly(steps)
            else:
                self.loop.run_until_complete(self._run_tasks(steps))

    def items(self) -> float:
        if self.task.items is not None:
            return len(self.latencies) * self.task.items / self.seat.parts
        if self.task.dataset is not None:
            return self.batch_items
        return len(self.latencies) * leading_size(self.task.inputs)

    def open_event_loop(self) -> None:
        import asyncio  # 20 ms, which most workloads need not pay

        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)

    def context(self) -> Any:
        """Entered around a run of steps, in the thread that takes them: grad mode is per thread."""
        if self.task.shape == "steps":
            return self.forward_context()
        if self.task.shape != "training" and "torch" in sys.modules:
            return sys.modules["torch"].inference_mode()
        return contextlib.nullcontext()

    def forward_context(self) -> Any:
        return self.around() if self.around else contextlib.nullcontext()

    def loss_of(self, output: Any, target: Any) -> Any:
        if self.task.loss is not None:
            return self.task.loss(output, target)
        loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        if loss is None:
            raise ValueError('the model\'s output has no loss; return a "loss" from the workload')
        return loss

    def _first_step(self) -> None:
        """It shows whether steps must be awaited."""
        self.has_stepped, before = True, time.monotonic()
        if isinstance(result := self.step(), Awaitable):
            self.open_event_loop()
            self.loop.run_until_complete(result)
        self.latencies.append(time.monotonic() - before)

    def _run_plainly(self, steps: int) -> None:
        step, note, clock = self.step, self.latencies.append, time.monotonic
        before = clock()
        for _ in range(steps):
            step()
            after = clock()
            note(after - before)
            before = after

    async def _run_tasks(self, steps: int) -> None:
        await sys.modules["asyncio"].gather(*map(self._run_task, split(steps, self.tasks)))

    async def _run_task(self, steps: int) -> None:
        for _ in range(steps):
            before = time.monotonic()
            if isinstance(result := self.step(), Awaitable):
                await result
            self.latencies.append(time.monotonic() - before)

    def _forward(self, inputs: Any) -> Any:
        if self.around is None:
            return call(self.model, inputs)
        with self.around():
            return call(self.model, inputs)

    def _infer_inputs(self) -> Any:
        return self._forward(self.task.inputs)

    def _infer_batch(self) -> Any:
        return self._forward(self._load()[0])

    def _train(self) -> None:
        inputs, target = self._load()
        self.optimizer.zero_grad()
        with self.forward_context():
            loss = self.loss_of(call(self.model, inputs), target)
        loss.backward()
        self.optimizer.step()
        self.losses.append(loss.item())

    def _load(self) -> tuple[Any, Any]:
        asked = time.monotonic()
        inputs, target = inputs_and_target(next(self.batches))
        self.data_wait_s += time.monotonic() - asked
        if self.task.loader.get("batch_sampler") is not None:
            self.batch_items += leading_size(inputs)
        else:  # a collate function may put time first, or flatten the batch
            self.batch_items += self.task.batch_size / self.seat.parts
        return inputs, target
