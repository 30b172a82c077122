"""Records what a script does with torch: batches, calls of models, losses, updates and saves."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import os
import random
import weakref
from collections.abc import Iterable
from typing import Any

from corewise.records.rehearsal import (
    BACKWARD_PASSES,
    EVALUATION,
    FORWARD,
    INFERENCE,
    SAVING,
    TRAINING,
)
from corewise.runtimes.ambient import has_autocast, random_state
from corewise.worker import events
from corewise.worker.by_identity import ByIdentity
from corewise.worker.own_code import own_lines
from corewise.worker.rehearsal.loops import Loops
from corewise.worker.rehearsal.output import plain_name
from corewise.worker.rehearsal.record import Record
from corewise.worker.script import seeding
from corewise.worker.script.pieces import ROUNDINGS, piece_of
from corewise.worker.values import computed_first, leading_size, leaves

# The tensors that are looked at in one batch, call or save.
MOST_LEAVES = 3
# Of each model's or optimizer's weights, so many tensors are followed, at so many places each.
FOLLOWED_TENSORS = 8
FOLLOWED_PLACES = 64
# A script may make a new model in each iteration.
MOST_FOLLOWED = 4 * FOLLOWED_TENSORS
# Of each output, the largest entry of so many rows is noted: the label or token that it chooses.
MOST_LABELS = 32
# About one iteration's. What comes round only after more may do so because the loops are cut.
LATEST_CALLS = 3


class Tensors:
    def __init__(self, torch: Any, loops: Loops, record: Record, nudge: int) -> None:
        """With a `nudge`, each model's weights are moved by one rounding, from that seed."""
        self.torch, self.loops, self.record, self.nudge = torch, loops, record, nudge
        self.known = ByIdentity()
        self.followed: list[_Followed] = []
        self.latest_outputs: collections.deque[Any] = collections.deque(maxlen=LATEST_CALLS)
        loops.is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
        loops.has_peers = getattr(torch.distributed, "is_initialized", bool)
        events.MODEL_CALL.around(self._call)
        events.before_updates(self._untimed(self._on_update))
        events.NEW_OPTIMIZER.before(self._on_optimizer)
        events.BACKWARD.before(self._untimed(self._on_backward))
        events.CLIPPING.before(self._untimed(self._on_clipping))
        events.BATCH.after(self._on_batch)
        events.SAVE.around(self._save)
        events.schedulers_steps().before(self._untimed(self._on_schedule))

    def _untimed(self, listener: events.Listener) -> events.Listener:
        def listen(*args: Any, **kwargs: Any) -> None:
            if self.loops.is_followed:
                with self.loops.untimed():
                    listener(*args, **kwargs)

        return listen

    def _call(self, call: events.Listener, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        loops = self.loops
        if not loops.is_followed or self.torch.jit.is_tracing():
            return call(model, *args, **kwargs)
        with loops.untimed():
            if self.known.get(model) is None:
                self._meet(model)
            name, has_images = self.known.get(model)
            loops.note(self._role(model), "model")
            if loops.cuts.may_ask_for_sample:
                loops.note_samples(
                    leading_size(list(filter(self.torch.is_tensor, leaves((args, kwargs)))))
                )
            mode = "train" if model.training else "eval"
            self.record.counts[f"calls of {name} in {mode} mode"] += 1
            self._note("input", name, (args, kwargs))
            state = random_state() if loops.is_recorded else None
            order = contextlib.nullcontext()
            if has_images and model.training and loops.cuts.is_recorded:
                order = seeding.in_logical_order(self.torch, self._note_draw)
        loops.is_inside_model = True
        try:
            with order:
                output = call(model, *args, **kwargs)
        finally:
            loops.is_inside_model = False
        if state is not None:
            with loops.untimed():
                if state != random_state():
                    self._note_draw("model")
                self._note("output", name, computed_first(self.torch, output))
        if loops.cuts.is_recorded:
            with loops.untimed(), contextlib.suppress(Exception):  # it may return anything
                first = computed_first(self.torch, output)[0].detach()
                mark = name, first.shape, first.sum().item()
                self.record.repeated_calls += mark in self.latest_outputs
                self.latest_outputs.append(mark)
        return output

    def _note_draw(self, draws: str) -> None:
        self.record.draws.add(draws)

    def _role(self, model: Any) -> str:
        """A policy that plays, or a teacher that labels the data first, is no evaluation."""
        if model.training:
            return FORWARD if self.torch.is_grad_enabled() else INFERENCE
        return EVALUATION if self.record.counts[BACKWARD_PASSES] else INFERENCE

    def _meet(self, model: Any) -> None:
        """A class that was renamed goes by the name that it has in the original."""
        own, theirs = self.record.models, self.loops.cuts.models
        name = type(getattr(model, "_orig_mod", model)).__name__
        if name not in own:
            own.append(name)
        if name not in theirs and own.index(name) < len(theirs):
            name = theirs[own.index(name)]
        self.known.set(model, (name, seeding.may_draw_by_layout(model)))
        self._follow(model.parameters())

    def _follow(self, weights: Iterable[Any]) -> None:
        with contextlib.suppress(Exception), self.torch.no_grad():  # weights may be of any kind
            new = [one for one in weights if self.known.get(one) is None]
            new = [one for one in new if one.is_floating_point() and one.numel()]
            for weight in new:
                self.known.set(weight, True)
                if self.nudge:
                    self._nudge(weight)
            spread = new[:: math.ceil(len(new) / FOLLOWED_TENSORS) or 1]
            room = MOST_FOLLOWED - len(self.followed)
            self.followed += [_Followed(self.torch, weight) for weight in spread[:room]]

    def _nudge(self, weight: Any) -> None:
        generator = self.torch.Generator().manual_seed(self.nudge)
        is_up = self.torch.rand(weight.shape, generator=generator) < 0.5
        # Towards zero or away from it, so that a pruned weight stays zero.
        weight.data.copy_(weight.nextafter((2 * weight * is_up).to(weight.dtype)))

    def _on_optimizer(self, *_: Any, **__: Any) -> None:
        self.loops.training.has_optimizer = True

    def _on_backward(self, *args: Any, **kwargs: Any) -> None:
        self.loops.note(TRAINING, "backward")
        self.record.counts[BACKWARD_PASSES] += 1
        self._note("loss", "", args[:1])
        if self.loops.is_recorded:
            for number, followed in enumerate(self.followed):
                if moved := followed.moved():
                    self.record.add("weights", str(number), moved, (), followed.resolution)

    def _on_update(self, optimizer: Any) -> None:
        name, groups = type(optimizer).__name__, optimizer.param_groups
        self.loops.note(TRAINING, "optimizer")
        self.record.counts[f"updates by {name}"] += 1
        if not self.loops.is_recorded:
            return
        self._follow(weight for group in groups for weight in group["params"])
        options = [group[key] for group in groups for key in sorted(group) if key != "params"]
        self.record.add("settings", name, _plain_numbers(options))
        self.record.add("gradients", name, [n for one in self.followed for n in one.gradient()])

    def _on_clipping(self, *args: Any, **kwargs: Any) -> None:
        """It may clip nothing in the first steps, and still matter later."""
        self.record.counts["clippings of the gradients"] += 1
        if self.loops.is_recorded:
            self.record.add("settings", "clipping", _plain_numbers((args[1:], kwargs)))

    def _on_schedule(self, scheduler: Any, *_: Any, **__: Any) -> None:
        self.record.counts[f"steps of {type(scheduler).__name__}"] += 1

    def _on_batch(self, batch: Any, _: Any) -> None:
        if self.loops.is_followed:
            self._note("batch", "", batch)

    def _save(self, save: events.Listener, /, obj: Any, *args: Any, **kwargs: Any) -> Any:
        where = args[0] if args else kwargs.get("f")
        if not self.loops.is_followed:
            return save(obj, *args, **kwargs)
        if isinstance(where, (str, os.PathLike)):
            self.record.files[plain_name(where)] = ""
            self._note("saved", plain_name(where), getattr(obj, "state_dict", lambda: obj)())
        path, line = next(own_lines(), ("", 0))
        with self.loops.timed_as(SAVING, f"{path}:{line}" if path else ""):
            return save(obj, *args, **kwargs)

    def _note(self, kind: str, name: str, value: Any) -> None:
        if not self.loops.is_recorded:
            return
        with self.loops.untimed():
            tensors = itertools.islice(filter(self.torch.is_tensor, leaves(value)), MOST_LEAVES)
            for number, tensor in enumerate(tensors):
                with contextlib.suppress(Exception):  # a nested or a lazy tensor has no numbers
                    piece = piece_of(self.torch, tensor)
                    resolution = piece.precision * math.hypot(*piece.numbers)
                    numbers, shape = piece.numbers[: tensor.numel()], piece.shape
                    series = f"{name} {number}"
                    self.record.add(kind, series, numbers, [*shape, piece.not_finite], resolution)
                    if kind == "output" and tensor.is_floating_point():
                        self._note_output(series, tensor)

    def _note_output(self, series: str, tensor: Any) -> None:
        precision = self.torch.finfo(tensor.dtype).eps
        if has_autocast(self.torch):
            precision = self.torch.finfo(self.torch.bfloat16).eps
        self.record.precision = max(self.record.precision, precision)
        if tensor.dim() > 1:
            labels = tensor.detach().flatten(end_dim=-2)[-MOST_LABELS:].argmax(-1)
            self.record.add("labels", series, labels.tolist())


class _Followed:
    """Some of one tensor's weights, and where they began."""

    def __init__(self, torch: Any, weight: Any) -> None:
        count = min(FOLLOWED_PLACES, weight.numel())
        self.weight = weakref.ref(weight)
        self.places = torch.tensor(random.Random(0).sample(range(weight.numel()), count))
        self.began = self._sample(weight)
        self.resolution = ROUNDINGS**2 * torch.finfo(weight.dtype).eps * math.hypot(*self.began)

    def moved(self) -> list[float]:
        return [now - self.began[at] for at, now in enumerate(self._sample(self.weight()))]

    def gradient(self) -> list[float]:
        return self._sample(getattr(self.weight(), "grad", None))

    def _sample(self, tensor: Any) -> list[float]:
        with contextlib.suppress(Exception):  # it may be gone, sparse or resized
            return list(tensor.detach().take(self.places).double().nan_to_num(0, 0, 0).tolist())
        return []


def _plain_numbers(values: Any) -> list[float]:
    """Flags are left out: they choose how an update is computed."""
    found = [float(one) for one in leaves(values) if type(one) in (int, float)]
    return list(filter(math.isfinite, found))
