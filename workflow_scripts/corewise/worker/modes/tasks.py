"""Several asyncio tasks on one event loop. A step that blocks holds them all up."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable
from typing import Any

from corewise.worker.group import split
from corewise.worker.modes.single import Single
from corewise.worker.values import Output
from corewise.worker.worker import Worker


class TaskWorker(Worker):
    def join_others(self) -> None:
        self.stepper.step = self.task.async_step or self.task.step
        self.event_loop()

    def turn(self, steps: int, lead_in: int) -> dict[str, Any]:
        return super().turn(steps, lead_in * self.spec.workers)

    def take_checked(self, steps: int) -> tuple[list[Output], float]:
        outputs, ends = [], []

        async def take(share: int) -> None:
            for _ in range(share):
                output = self.stepper.step()
                output = await output if isinstance(output, Awaitable) else output
                ends.append(time.monotonic())
                outputs.append(Output.of(output))

        async def take_all() -> None:
            await asyncio.gather(*map(take, split(steps, self.spec.workers)))

        with self.stepper.context():
            self.loop.run_until_complete(take_all())
        return outputs, ends[0]

    async def run_async(self, steps: int) -> None:
        shares = split(steps, self.spec.workers)
        await asyncio.gather(*(Worker.run_async(self, share) for share in shares))


class Tasks(Single):
    worker_class = TaskWorker
