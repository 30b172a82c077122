"""Sums up torch's profile by operator, and times the heaviest again in float32."""

from __future__ import annotations

import bisect
import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from corewise.worker.observers import arithmetic
from corewise.worker.observers.experiments import gain
from corewise.worker.observers.line_clock import LineClock
from corewise.worker.observers.notebook import Line, as_json

MOST_OPERATORS = 200
# Reading a call's inputs takes longer than this, so quicker calls are listed with the first one's.
TINY_NS = 5000
DTYPES = {
    "c10::Half": "float16",
    "c10::BFloat16": "bfloat16",
    "double": "float64",
    "float": "float32",
    "long int": "int64",
    "int": "int32",
    "unsigned char": "uint8",
    "bool": "bool",
}
OTHER_FLOATS = ("float16", "bfloat16", "float64")
MOST_RETIMED = 2
# One with a smaller share cannot be why the step is slow.
LEAST_RETIMED = 0.05
# The profile lists their keywords and their output as well.
POSITIONAL = {"mm": 2, "bmm": 2, "addmm": 3, "baddbmm": 3, "_addmm_activation": 3}
BACKWARD_STEP = "autograd::engine::evaluate_function"
# Operators of torch's own libraries; the other events are ranges and autograd's nodes.
NAMESPACES = ("aten::", "mkldnn::", "mkl::", "quantized::", "onednn::", "torchvision::", "c10d::")


class Event:
    """One call of an operator. torch's own class for that takes seconds to build for a step of
    many small ones.
    """

    __slots__ = ("caller", "end_ns", "name", "own_ns", "raw", "total_ns", "within")

    def __init__(self, raw: Any, caller: Event | None) -> None:
        self.raw, self.caller = raw, caller
        self.name: str = raw.name()
        self.within: str = caller.within if caller else self.name
        self.own_ns = self.total_ns = raw.duration_ns()
        self.end_ns = raw.start_ns() + self.total_ns
        if caller:
            caller.own_ns -= self.total_ns

    @property
    def dtype(self) -> str:
        """That of its first tensor of floats, or else of its first tensor."""
        known = [DTYPES[name] for name in self.raw.dtypes() if name in DTYPES]
        return next((name for name in known if "float" in name), known[0] if known else "")


def summed(torch: Any, raw_events: Any, wall_s: float, clock: LineClock) -> list[dict[str, Any]]:
    """Fields of `Operator`, the heaviest first."""
    alike = defaultdict(list)
    lines = _Lines(raw_events, clock)
    for event in _nested(raw_events):
        inputs = (str(event.raw.shapes()), event.dtype) if event.own_ns >= TINY_NS else None
        alike[event.name, event.within, inputs, lines.of(event.raw)].append(event)
    groups = sorted(alike.values(), key=lambda group: -sum(event.own_ns for event in group))
    rows, retimed = [], 0
    for group in groups[:MOST_OPERATORS]:
        first, seconds = group[0], sum(event.own_ns for event in group) / 1e9
        row: dict[str, Any] = {"name": first.name, "within": first.within, "dtype": first.dtype}
        line, is_backward = lines.of(first.raw)
        row |= {"place": as_json(line), "is_backward": is_backward, **_size(first)}
        figures = {"share": seconds / wall_s, "each_s": seconds / len(group)}
        is_heavy = not retimed or (retimed < MOST_RETIMED and seconds > LEAST_RETIMED * wall_s)
        if first.dtype in OTHER_FLOATS and is_heavy:
            retimed += 1
            figures["float32_gain"] = _float32_gain(torch, first)
        rows.append({**row, "shapes": _shapes(first), **figures})
    return rows


class _Lines:
    """Autograd numbers each operator that it records, and its backward step has the same number."""

    def __init__(self, raw_events: Any, clock: LineClock) -> None:
        self.clock = clock
        steps = [raw for raw in raw_events if raw.name().startswith(BACKWARD_STEP)]
        self.steps = sorted((raw.start_ns(), raw.duration_ns(), raw.sequence_nr()) for raw in steps)
        forward = (raw for raw in raw_events if raw.name().startswith(NAMESPACES))
        in_order = sorted((raw.start_ns(), raw.sequence_nr()) for raw in forward)
        self.began_ns = {
            number: at for at, number in in_order if number >= 0 and not self._step(at)
        }

    def of(self, raw: Any) -> tuple[Line, bool]:
        """Its line, and whether it is a part of that line's backward pass."""
        if step := self._step(raw.start_ns()):
            return self.clock.line_at(self.began_ns.get(step[2], 0)), True
        return self.clock.line_at(raw.start_ns()), False

    def _step(self, time_ns: int) -> tuple[int, int, int] | None:
        at = bisect.bisect_left(self.steps, (time_ns + 1,))
        return self.steps[at - 1] if at and time_ns <= sum(self.steps[at - 1][:2]) else None


def _size(event: Event) -> dict[str, float]:
    with contextlib.suppress(Exception):  # another torch may record other arguments
        shapes = event.raw.shapes()
        if count := arithmetic.flops(event.name, shapes, event.raw.concrete_inputs()):
            return {"flops": count, "bytes": 4.0 * sum(math.prod(one) for one in shapes if one)}
    return {}


def _nested(raw_events: Any) -> list[Event]:
    operators = [raw for raw in raw_events if raw.name().startswith(NAMESPACES)]
    events: list[Event] = []
    running: dict[int, list[Event]] = defaultdict(list)
    for raw in sorted(operators, key=lambda raw: (raw.start_ns(), -raw.duration_ns())):
        stack, start_ns = running[raw.start_thread_id()], raw.start_ns()
        while stack and stack[-1].end_ns <= start_ns:
            stack.pop()
        stack.append(Event(raw, stack[-1] if stack else None))
        events.append(stack[-1])
    return events


def _shapes(event: Event) -> str:
    shapes = [shape for shape in event.raw.shapes() if shape and isinstance(shape[0], int)]
    return ", ".join("×".join(map(str, shape)) for shape in shapes)


def _float32_gain(torch: Any, event: Event) -> Any:
    """An inner kernel may exist for one dtype only, so its callers are tried first.

    Only one that does little else stands for it, and not one whose inputs autocast has cast.
    """
    chain = [event]
    while (above := chain[0].caller) and above.dtype == event.dtype:
        if above.total_ns > 2 * event.total_ns:
            break
        chain.insert(0, above)
    for candidate in chain:
        with contextlib.suppress(Exception), torch.no_grad(), torch.autocast("cpu", enabled=False):
            own, plain = (_again(torch, candidate, dtype) for dtype in (None, torch.float32))
            # Made-up tensors have other strides, which may send it to a much slower kernel.
            return gain(own, plain, known_s=candidate.total_ns / 1e9)
    return None


def _again(torch: Any, event: Event, floats: Any) -> Callable[[], Any]:
    """On made-up tensors of the recorded shapes, with `floats` for their dtype if it is given."""
    raw, arguments = event.raw, []
    for shape, name, value in zip(raw.shapes(), raw.dtypes(), raw.concrete_inputs()):
        if name not in DTYPES:
            arguments.append(value)
        elif "float" in DTYPES[name]:
            arguments.append(torch.rand(shape).to(floats or getattr(torch, DTYPES[name])))
        else:
            arguments.append(torch.zeros(shape, dtype=getattr(torch, DTYPES[name])))
    namespace, _, name = event.name.partition("::")
    operator = getattr(getattr(torch.ops, namespace), name)
    return functools.partial(operator, *arguments[: POSITIONAL.get(name)])
