"""Follows the tensors of a few steps, to see work that is done again or thrown away."""

from __future__ import annotations

import contextlib
import math
import re
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from corewise.records.inspection import REPEATED, TEMPORARY, UNREAD
from corewise.worker.observers.notebook import as_json
from corewise.worker.own_code import own_lines
from corewise.worker.values import leaves

Lines = tuple[tuple[str, int], ...]

# Following one operation takes some tens of microseconds.
MOST_OPERATIONS = 20_000
# With less of its operations' time in other work, it is a benchmark that loops over one input.
LEAST_OTHER_WORK = 0.02
# A line is at fault as a whole with at most this share of useful work, and of all such work.
MOST_USEFUL = 0.1
# A temporary is this many times as large as what it is made from, and as what is made from it.
BLOWN_UP = 8
# A smaller one stays in the cache.
LEAST_TEMPORARY = 2**19
# These read nothing of a tensor's numbers.
ABOUT_THE_FORM = re.compile(r"^(size|dim|numel|stride|is_\w+|__len__|shape|dtype|device|ndim)$")
# These change a tensor that they are given, or the running statistics of a layer.
IN_PLACE = re.compile(r"[^_]_$|^__(i(?!nv|nd|nt|ter)\w+|set\w*)__$|batch_norm|instance_norm")
# These go through every copy in an expanded input, and give each a gradient of its own.
PRODUCTS = ("bmm", "matmul", "__matmul__")
# A large result is what these are for.
MAKES_FEATURES = re.compile(
    r"mm|matmul|linear|conv|embedding|attention|einsum|lstm|gru|rnn|cdist|interp|stft|getitem"
    r"|index_select|gather|cat|stack|new_"
)


@dataclass(eq=False)
class Operation:
    step: int
    lines: Lines
    """The user's own that led to it, the innermost first."""
    seconds: float
    reads: list[Operation]
    results: list[Any] = field(default_factory=list)
    """Weak references."""
    is_repeated: bool = False
    is_read: bool = False
    size: int = 0
    """Of its result, or of its inputs once they are broadcast."""
    temporary: Operation | None = None
    """The operation that made the large temporary on which this one works."""
    is_large: bool = False
    """Its result is about as large as that temporary."""
    is_reduced: bool = False


class Dataflow:
    def __init__(self, torch: Any) -> None:
        self.torch, self.step, self.is_on = torch, 0, True
        self.operations: list[Operation] = []
        self.makers: dict[int, tuple[Any, Operation]] = {}
        self.seen: set[Any] = set()

    def follow(self, steps: int) -> Iterator[None]:
        """Each yield waits for a step."""
        dataflow = self

        class Mode(self.torch.overrides.TorchFunctionMode):  # type: ignore[name-defined,misc]
            def __torch_function__(
                self, function: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                began = time.perf_counter()
                result = function(*args, **(kwargs or {}))
                if dataflow.is_on:
                    dataflow.note(function, (args, kwargs), result, time.perf_counter() - began)
                return result

        with Mode():
            for self.step in range(steps):
                yield
            self.is_on = False

    def note(self, function: Any, given: Any, result: Any, seconds: float) -> None:
        name = getattr(function, "__name__", "")
        name = getattr(function.__self__, "__name__", "") if name == "__get__" else name
        if ABOUT_THE_FORM.match(name):
            return
        inputs, outputs = self._tensors(given), self._tensors(result)
        makers = [self.makers.get(id(one), (type(None), None)) for one in inputs]
        reads = [maker for (known, maker), one in zip(makers, inputs) if known() is one and maker]
        new = Operation(self.step, tuple(own_lines()), seconds, reads)
        new.is_read = not outputs or bool(IN_PLACE.search(name)) or "out" in (given[1] or {})
        self.operations.append(new)
        self.is_on = len(self.operations) < MOST_OPERATIONS
        with contextlib.suppress(Exception):  # a nested, sparse or lazy tensor has no plain numbers
            for tensor in outputs:
                new.results.append(weakref.ref(tensor))
                self.makers[id(tensor)] = new.results[-1], new
            if outputs:
                self._compare(new, name, inputs, outputs[0])

    def _compare(self, new: Operation, name: str, inputs: list[Any], result: Any) -> None:
        numbers = result.detach().reshape(-1)
        stride = max(1, len(numbers) // 64)
        mark = name, tuple(result.shape), numbers.sum().item(), *numbers[::stride].tolist()
        new.is_repeated = mark in self.seen
        self.seen.add(mark)

        new.size = result.numel() if result._base is None else 0
        makes_features = bool(MAKES_FEATURES.search(name))
        if len(inputs) == 2 and not makes_features:
            with contextlib.suppress(RuntimeError):
                shape = self.torch.broadcast_shapes(*(one.shape for one in inputs))
                new.size = max(new.size, math.prod(shape))
        sources = [one.untyped_storage().nbytes() // one.element_size() for one in inputs]
        made = [one.temporary for one in new.reads if one.is_large and one.temporary]
        # Beside another input as large, the temporary adds nothing to what the operation costs.
        if made and len(made) >= sum(BLOWN_UP * size > made[0].size for size in sources):
            new.temporary = made[0]
        is_blown_up = inputs and new.size >= max(LEAST_TEMPORARY, BLOWN_UP * max(sources))
        if is_blown_up and not (new.temporary or makes_features):
            new.temporary = new
        copies = (one for one, size in zip(inputs, sources) if one.numel() >= BLOWN_UP * size)
        expanded = max((one.numel() for one in copies), default=0)
        if name in PRODUCTS and expanded >= LEAST_TEMPORARY:
            new.temporary, new.size = new, expanded
        new.is_large = bool(new.temporary and BLOWN_UP * result.numel() > new.temporary.size)
        if new.is_large and makes_features:
            new.temporary, new.is_large = None, False
        elif new.temporary and not new.is_large:
            new.temporary.is_reduced = True

    def _tensors(self, value: Any) -> list[Any]:
        return [one for one in leaves(value) if isinstance(one, self.torch.Tensor)]

    def findings(self, sees_all_reads: bool) -> list[dict[str, Any]]:
        """Fields of `NeedlessWork`."""
        for one in reversed(self.operations):
            one.is_read |= any(result() is not None for result in one.results)
            for earlier in one.reads if one.is_read else ():
                earlier.is_read = True
        # The first steps have nothing to repeat, and the last ones' results may yet be read.
        half = (self.operations[-1].step + 1) // 2 if self.operations else 0
        early = [one for one in self.operations if one.step < half]
        late = [one for one in self.operations if one.step >= half]
        unread = [one for one in early if not one.is_read and sees_all_reads]
        found = [
            _of_whole_lines(REPEATED, [one for one in late if one.is_repeated], late),
            _of_whole_lines(UNREAD, unread, early),
            _of_a_temporary(self.operations),
        ]
        return list(filter(None, found))


def _by_line(operations: list[Operation]) -> dict[tuple[str, int], float]:
    seconds: dict[tuple[str, int], float] = defaultdict(float)
    for one in operations:
        for line in dict.fromkeys(reversed(one.lines)):
            seconds[line] += one.seconds
    return seconds


def _of_whole_lines(
    kind: str, needless: list[Operation], every: list[Operation]
) -> dict[str, Any] | None:
    """The outermost lines that do little else."""
    wasted, spent = _by_line(needless), _by_line(every)
    total_s = sum(one.seconds for one in every)
    useful_s = total_s - sum(one.seconds for one in needless)
    at_fault = {
        line
        for line in wasted
        if spent[line] - wasted[line] <= MOST_USEFUL * min(spent[line], useful_s)
    }
    outermost = (next((at for at in one.lines[::-1] if at in at_fault), None) for one in needless)
    lines = sorted(set(filter(None, outermost)), key=lambda line: -wasted[line])
    if not lines or useful_s < LEAST_OTHER_WORK * total_s:
        return None
    return _finding(kind, lines, needless, every)


def _of_a_temporary(every: list[Operation]) -> dict[str, Any] | None:
    chain = [one for one in every if one.lines and one.temporary and one.temporary.is_reduced]
    if not chain:
        return None
    first = max(chain, key=lambda one: one.seconds).temporary
    assert first
    own = [one for one in chain if one.temporary and one.temporary.lines == first.lines]
    lines = list(dict.fromkeys(one.lines[0] for one in own))
    return {**_finding(TEMPORARY, lines, own, every), "size": first.size}


def _finding(
    kind: str, lines: list[tuple[str, int]], needless: list[Operation], every: list[Operation]
) -> dict[str, Any]:
    wasted_s, spent_s = (
        sum(one.seconds for one in some if not set(lines).isdisjoint(one.lines))
        for some in (needless, every)
    )
    shares = {"of_lines": wasted_s / spent_s, "of_all": wasted_s / sum(o.seconds for o in every)}
    return {"kind": kind, "lines": list(map(as_json, lines)), **shares}
