"""In a script that is being measured: tells of its first results, its threads and its exports."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
from collections.abc import Iterable
from typing import Any

from corewise.runtimes.ambient import exports_of, random_state
from corewise.worker import events
from corewise.worker.imports import after_import
from corewise.worker.script import THREADS
from corewise.worker.script.pieces import piece_of
from corewise.worker.script.reporter import Reporter
from corewise.worker.script.seeding import tell_first_batches
from corewise.worker.script.threads import ThreadCount
from corewise.worker.script.tracker import is_loader_worker
from corewise.worker.values import COMPARED_STEPS, Output, computed_first, leaves

# Of a call's inputs or outputs, or of a model's weights.
MOST_TENSORS = 3


class Trial:
    def __init__(self, reporter: Reporter, is_seeded: bool, exports: bool) -> None:
        """Only if it `is_seeded` can its results be held against another run's."""
        self.reporter, self.calls_left = reporter, COMPARED_STEPS
        self.threads = ThreadCount(int(os.environ[THREADS])) if THREADS in os.environ else None
        self.is_warm = False
        """Then its steps are timed, and nothing more is noted."""
        self.is_checked = not is_seeded
        self.models: dict[str, Any] = {}
        if is_seeded or exports:
            after_import("torch", self._on_torch)
        atexit.register(self.report)

    def report(self) -> None:
        if not is_loader_worker():
            self.reporter.tell(
                is_overruling=bool(self.threads and self.threads.is_overruling),
                exports=exports_of(self.models.values()),
            )

    def _on_torch(self, torch: Any) -> None:
        self.torch = torch
        events.MODEL_CALL.around(self._call)
        events.BACKWARD.before(self._on_backward)
        if not self.is_checked:
            tell_first_batches(torch, self.reporter.tell)

    def _call(self, call: events.Listener, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.models[type(model).__name__] = model
        if not self.calls_left or self._is_over() or self.torch.jit.is_tracing():
            return call(model, *args, **kwargs)
        self.calls_left -= 1
        self._tell("given", model.parameters())
        self._tell("given", leaves((args, kwargs)))
        before = random_state()
        output = call(model, *args, **kwargs)
        self.reporter.tell(draws=random_state() != before)
        self._tell("computed", computed_first(self.torch, output), steps=1)
        return output

    def _on_backward(self, *args: Any, **_: Any) -> None:
        """What follows an update may drift apart by rounding alone."""
        if not self._is_over():
            self._tell("computed", leaves(args[:1]))
        self.is_checked = True

    def _is_over(self) -> bool:
        return self.is_warm or self.is_checked or is_loader_worker()

    def _tell(self, topic: str, values: Iterable[Any], steps: int = 0) -> None:
        for tensor in itertools.islice(filter(self.torch.is_tensor, values), MOST_TENSORS):
            with contextlib.suppress(Exception):  # a nested or a lazy tensor has no numbers
                piece = piece_of(self.torch, tensor)
                output = Output(piece.numbers, [piece.shape], piece.not_finite, steps, True)
                self.reporter.tell(**{topic: vars(output)}, precision=piece.precision)
                steps = 0
