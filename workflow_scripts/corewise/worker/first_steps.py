"""A worker's first steps. They are not timed, and their outputs meet the baseline's."""

from __future__ import annotations

import itertools
import math
import sys
import threading
import time
from collections.abc import Awaitable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from corewise.records.errors import SkipError
from corewise.records.spec import Spec
from corewise.runtimes.ambient import exports_of, random_state
from corewise.worker.plain.stepper import Seat, Stepper, inputs_and_target, split
from corewise.worker.task import seed
from corewise.worker.values import Output, call

CHECKED_TRAINING_STEPS = 5
LOADING = threading.Lock()


class FirstSteps(NamedTuple):
    began: float
    stepped: float
    """When the first of them ended."""
    steps: int
    outputs: list[Output]


def train_first(spec: Spec, stepper: Stepper) -> FirstSteps:
    seat = stepper.seat
    steps = CHECKED_TRAINING_STEPS
    if not seat.lockstep:
        steps = split(steps, seat.size)[seat.rank]
    seed()
    stepper.batches = _loaded_here(spec, stepper, seat)
    began = time.monotonic()
    stepper.run(min(1, steps))
    stepped = time.monotonic()
    stepper.run(max(0, steps - 1))
    seat.meet()
    if seat.rank > 0:
        return FirstSteps(began, stepped, steps, [])
    loss = Output.of(_loss_so_far(spec, stepper), CHECKED_TRAINING_STEPS)
    return FirstSteps(began, stepped, steps, [loss])


def step_first(spec: Spec, stepper: Stepper, first_batches: list[Any]) -> FirstSteps:
    """Threads share the checked steps, and take them at once. A process takes them all."""
    seat, checked, has_data = stepper.seat, spec.checked_steps, stepper.task.dataset is not None
    own = range(seat.rank, checked, seat.size) if spec.shares_build else range(checked)
    began = time.monotonic()
    if has_data and own:
        with LOADING:
            if not first_batches:
                seed()
                first_batches += itertools.islice(_loaded_here(spec, stepper, Seat()), checked)
        stepper.batches = (first_batches[index] for index in own)
    load_s, before = (time.monotonic() - began) / checked, random_state()
    seat.meet()
    began = time.monotonic()
    outputs, ends = _run_keeping_outputs(stepper, len(own))
    seat.meet()
    varies_anyway = has_data or random_state() != before
    outputs = [replace(output, varies_anyway=varies_anyway) for output in outputs]
    if has_data:
        stepper.batches = _loaded_here(spec, stepper, seat)
    is_kept = spec.shares_build or seat.rank == 0
    stepped = min(ends, default=began)
    return FirstSteps(began - load_s, stepped, len(own), outputs if is_kept else [])


def own_score(stepper: Stepper) -> float | None:
    """The workload's "score". One that torch gave would say nothing about a runtime."""

    def calls_left_to_torch() -> int:
        uses = exports_of([stepper.model])
        return sum(count for use in uses for count in use["left_to_torch"].values())

    if stepper.task.score is None:
        return None
    before = calls_left_to_torch()
    seed()
    with stepper.context(), stepper.forward_context():
        score = float(stepper.task.score(stepper.model))
    if calls_left_to_torch() > before:
        raise SkipError('its "score" calls the model in a way that the export does not cover')
    if not math.isfinite(score):
        raise SkipError(f'its "score" is {score}')
    return score


def _run_keeping_outputs(stepper: Stepper, steps: int) -> tuple[list[Output], list[float]]:
    """Returns each step's output, and when it ended."""
    step, outputs, ends = stepper.step, [], []

    def keep(output: Any) -> None:
        ends.append(time.monotonic())
        outputs.append(Output.of(output))

    async def keep_awaited(pending: Awaitable[Any]) -> None:
        keep(await pending)

    def kept_step() -> Any:
        output = step()
        return keep_awaited(output) if isinstance(output, Awaitable) else keep(output)

    stepper.step = kept_step
    stepper.run(steps)
    stepper.step = step
    return outputs, ends


def _loaded_here(spec: Spec, stepper: Stepper, seat: Seat) -> Iterator[Any]:
    """Not by loader workers, whose random augmentations would differ from the baseline's."""
    from corewise.worker.plain.batches import stream

    return stream(spec, stepper.task, seat)


def _loss_so_far(spec: Spec, stepper: Stepper) -> float:
    """On the first batch, with no dropout, no update and no word with other ranks."""
    seed()
    inputs, target = inputs_and_target(next(_loaded_here(spec, stepper, Seat())))
    model = getattr(stepper.task.model, "_orig_mod", stepper.task.model)
    model.eval()
    with sys.modules["torch"].no_grad():
        loss = stepper.loss_of(call(model, inputs), target)
    model.train()
    return float(loss)
