"""What one step is, for each shape of workload."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from corewise.records.errors import CellError, SkipError
from corewise.worker import enforce, values
from corewise.worker.task import Task, seed


class Stepper:
    """One worker's way to take a step. It tallies items, loss and the wait for data."""

    def __init__(self, task: Task, settings: dict[str, Any]) -> None:
        self.task, self.settings = task, settings
        self.model = task.model
        self.batches: Iterator[Any] = iter(())
        self.around_forward = enforce.around_forward(settings)
        self.optimizer: Any = None
        self.parts = 1
        """How many workers share each step, and so its stated `items`."""
        self.batch_items: float = 0
        self.data_wait_s = 0.0
        self.losses: list[Any] = []
        self.step: Any = {
            "steps": task.step,
            "inputs": self._infer_inputs,
            "dataset": self._infer_batch,
            "training": self._train,
        }[task.shape]

    def reset(self) -> None:
        self.batch_items, self.data_wait_s, self.losses = 0, 0.0, []

    def items(self, steps: int) -> float:
        if self.task.items is not None:
            return steps * self.task.items / self.parts
        if self.task.dataset is not None:
            return self.batch_items
        return steps * values.leading_size(self.task.inputs)

    def context(self) -> Any:
        """Entered around a run of steps, in the thread that takes them: grad mode is per thread."""
        if self.task.shape == "steps":
            return self._forward_context()
        if self.task.shape != "training" and "torch" in sys.modules:
            return sys.modules["torch"].inference_mode()
        return contextlib.nullcontext()

    def evaluate(self, batch: Any) -> float:
        """The loss on a batch, with no dropout, no update and no word with other ranks."""
        model = getattr(self.task.model, "_orig_mod", self.task.model)
        model.eval()
        inputs, target = self._unpack(batch)
        with sys.modules["torch"].no_grad():
            loss = self._loss(values.call(model, inputs), target)
        model.train()
        return float(loss)

    def score(self) -> float | None:
        """The workload's own. One that torch gave would say nothing about a runtime."""
        if self.task.score is None:
            return None
        before = self._calls_left_to_torch()
        seed()
        with self.context(), self._forward_context():
            score = float(self.task.score(self.model))
        if self._calls_left_to_torch() > before:
            raise SkipError('its "score" calls the model in a way that the export does not cover')
        if not math.isfinite(score):
            raise SkipError(f'its "score" is {score}')
        return score

    def _calls_left_to_torch(self) -> int:
        uses = enforce.exports(self.settings, [self.model])
        return sum(count for use in uses for count in use["left_to_torch"].values())

    def _forward_context(self) -> Any:
        return self.around_forward() if self.around_forward else contextlib.nullcontext()

    def _forward(self, inputs: Any) -> Any:
        if self.around_forward is None:
            return values.call(self.model, inputs)
        with self.around_forward():
            return values.call(self.model, inputs)

    def _infer_inputs(self) -> Any:
        return self._forward(self.task.inputs)

    def _infer_batch(self) -> Any:
        return self._forward(self._load()[0])

    def _train(self) -> None:
        inputs, target = self._load()
        self.optimizer.zero_grad()
        with self._forward_context():
            loss = self._loss(self._forward(inputs), target)
        loss.backward()
        self.optimizer.step()
        self.losses.append(loss.item())

    def _load(self) -> tuple[Any, Any]:
        asked = time.monotonic()
        batch = next(self.batches)
        self.data_wait_s += time.monotonic() - asked
        inputs, target = self._unpack(batch)
        sampled = self.task.loader.get("batch_sampler") is not None
        # A collate function may put time first or flatten the batch, so trust the size we chose.
        self.batch_items += (
            values.leading_size(inputs) if sampled else self.task.batch_size / self.parts
        )
        return inputs, target

    @staticmethod
    def _unpack(batch: Any) -> tuple[Any, Any]:
        if isinstance(batch, (tuple, list)) and len(batch) == 2:
            return batch[0], batch[1]
        return batch, None

    def _loss(self, output: Any, target: Any) -> Any:
        if self.task.loss is not None:
            return self.task.loss(output, target)
        loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
        if loss is None:
            raise CellError('the model\'s output has no loss; return a "loss" from the workload')
        return loss
