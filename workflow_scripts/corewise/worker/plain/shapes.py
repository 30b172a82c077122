"""For each shape of workload, what makes a worker's `repeat(count)` in a plain script."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from corewise.worker.plain.building import Workload
from corewise.worker.plain.loading import endless_batches
from corewise.worker.plain.measured import after_optimizer, around_forward
from corewise.worker.values import call

Repeat = Callable[[int], None]
MakeRepeat = Callable[[Workload, int], Repeat]


def calling(workload: Workload, rank: int) -> Repeat:
    """With "tasks" in the workload, that many share one event loop."""
    step = workload["step"]

    async def task(count: int) -> None:
        for _ in range(count):
            result = step()
            if result is not None and inspect.isawaitable(result):
                await result

    async def tasks(count: int) -> None:
        await asyncio.gather(*(task(count) for _ in range(workload.get("tasks", 1))))

    def repeat(count: int) -> None:
        with around_forward():
            asyncio.run(tasks(count))

    return repeat


def inferring(model: Any, stream: Iterator[Any]) -> Repeat:
    def repeat(count: int) -> None:
        torch = sys.modules.get("torch")
        with torch.inference_mode() if torch else contextlib.nullcontext():
            for inputs in itertools.islice(stream, count):
                with around_forward():
                    call(model, inputs)

    return repeat


def inferring_on_inputs(workload: Workload, rank: int) -> Repeat:
    return inferring(workload["model"], itertools.repeat(workload["inputs"]))


def inferring_on_dataset(workload: Workload, rank: int) -> Repeat:
    return inferring(workload["model"], (inputs for inputs, _ in endless_batches(workload, rank)))


def own_loss(output: Any, target: Any) -> Any:
    return output["loss"] if isinstance(output, Mapping) else output.loss


def training(workload: Workload, rank: int) -> Repeat:
    model, stream = workload["model"], endless_batches(workload, rank)
    loss_of = workload.get("loss") or own_loss
    optimizer = workload["optimizer"](model.parameters())
    after_optimizer(optimizer)

    def repeat(count: int) -> None:
        for inputs, target in itertools.islice(stream, count):
            optimizer.zero_grad()
            with around_forward():
                loss = loss_of(call(model, inputs), target)
            loss.backward()
            optimizer.step()

    return repeat


BY_SHAPE: dict[str, MakeRepeat] = {
    "steps": calling,
    "inputs": inferring_on_inputs,
    "dataset": inferring_on_dataset,
    "training": training,
}
