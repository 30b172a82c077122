"""Several asyncio tasks on one event loop. A step that blocks holds them all up."""

from __future__ import annotations

import asyncio
from typing import Any

from corewise.worker.group import split
from corewise.worker.modes.single import Single
from corewise.worker.worker import Worker


class TaskWorker(Worker):
    def join_others(self) -> None:
        self.stepper.step = self.task.async_step or self.task.step
        self.event_loop()

    def turn(self, steps: int, lead_in: int) -> dict[str, Any]:
        return super().turn(steps, lead_in * self.spec.workers)

    async def run_async(self, steps: int) -> None:
        shares = split(steps, self.spec.workers)
        await asyncio.gather(*(Worker.run_async(self, share) for share in shares))


class Tasks(Single):
    worker_class = TaskWorker
