"""Answers a module's calls from its export, and leaves to torch those that it does not cover."""

from __future__ import annotations

import collections
import functools
import operator
import time
import warnings
from collections.abc import Sequence
from typing import Any

from corewise.runtimes.ambient import has_autocast
from corewise.runtimes.cache import exported
from corewise.runtimes.calls import NotCoveredError, Parts, difference, form_of
from corewise.runtimes.engines import ENGINES
from corewise.runtimes.example import Example
from corewise.runtimes.state import Snapshot

# Another order of sums moves float32 results by about 1e-6.
EXACT_WITHIN = 1e-3
# Fewer bits are the user's choice. Beyond this, the output has nothing to do with torch's.
LOSSY_WITHIN = 1.0
# A model may read a global variable, which no snapshot shows. So now and then torch is asked too.
CHECK_EVERY_S = 60.0
OTHER_ARGUMENTS = "other arguments than in the first call"
DTYPE_AND_SHAPE = operator.attrgetter("dtype", "shape")


class StandIn:
    def __init__(self, example: Example, runtime: str, precision: str) -> None:
        """Raises unless the runtime gives what torch gave for the example."""
        import torch

        self.torch, self.example, self.runtime = torch, example, runtime
        self.export = exported(example.module, example.inputs, example.form)
        self.file = self.export.file(runtime, precision)
        shapes = tuple(tensor.shape for tensor in example.inputs.tensors)
        self.load = functools.partial(
            ENGINES[runtime], str(self.file), torch.get_num_threads(), precision
        )
        names = self.export.facts["size_names"]
        self.engine = self.load([list(zip(*pair)) for pair in zip(names, shapes)])
        self.only_shapes: Any = shapes
        """None once other sizes have come, and the engine takes any."""
        self.tolerance = EXACT_WITHIN if precision == "float32" else LOSSY_WITHIN
        self.is_frozen = not any(weight.requires_grad for weight in example.module.parameters())
        self.covered = {shapes: True}
        self.checked: set[Any] = set()
        args, kwargs = example.inputs.filled(example.inputs.tensors)
        self.takes_only_tensors = all(map(torch.is_tensor, (*args, *kwargs.values())))
        self.familiar: set[Any] = set()
        self.calls = 0
        self.left: collections.Counter[str] = collections.Counter()
        """The calls that went to torch, by the reason."""
        self.failure = ""
        self._check(example.outputs.tensors, self._run(example.inputs.tensors), shapes)

    def take_model_as_it_is(self) -> None:
        """Before the first call, once its `forward` has been replaced.

        The exporter keeps arrays of some weights for good, and never writes to them.
        """
        self.state = Snapshot(self.example.module, self.example.private_weights)

    def call(self, *args: Any, **kwargs: Any) -> Any:
        self.calls += 1
        try:
            if not (self.failure or self.state.holds()):
                self.failure = "the model has changed since it was exported"
            if self.failure:
                raise NotCoveredError(self.failure)
            if (self.torch.is_grad_enabled() and not self.is_frozen) or has_autocast(self.torch):
                raise NotCoveredError("gradients or autocast")
            # For a small model, the full look at its arguments would cost a fifth of the call.
            given = (*args, *kwargs.values())
            glance = (*kwargs, *map(DTYPE_AND_SHAPE, given)) if self.takes_only_tensors else None
            if glance in self.familiar and time.monotonic() < self.due:
                return self.example.outputs.filled(self._run(given))
            tensors, shapes = self._covered_tensors(args, kwargs)
            found = self._run(tensors)
        except (NotCoveredError, AttributeError) as error:
            self.left[str(error) if isinstance(error, NotCoveredError) else OTHER_ARGUMENTS] += 1
        else:
            if not self._is_like_a_checked(shapes) or time.monotonic() >= self.due:
                return self._checked_call(args, kwargs, found, shapes)
            if glance:
                self.familiar.add(glance)
            return self.example.outputs.filled(found)
        return self.example.forward(*args, **kwargs)

    def _covered_tensors(self, args: Any, kwargs: Any) -> tuple[list[Any], Any]:
        tensors: list[Any] = []
        if form_of((args, kwargs), tensors, self.torch.Tensor) != self.example.form:
            raise NotCoveredError(OTHER_ARGUMENTS)
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in self.covered and not self.export.covers(shapes):
            self.covered[shapes] = False
        if not self.covered.get(shapes, True):
            raise NotCoveredError("sizes that the export does not cover")
        if self.only_shapes not in (None, shapes):
            self.engine, self.only_shapes = self.load(), None
        return tensors, shapes

    def _run(self, tensors: Sequence[Any]) -> list[Any]:
        try:
            arrays = self.engine.run([tensor.numpy() for tensor in tensors])
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            raise NotCoveredError(f"{self.runtime} could not run it ({first_line})") from error
        return list(map(self.torch.from_numpy, arrays))

    def _is_like_a_checked(self, shapes: Any) -> bool:
        if _small_sizes(shapes) in self.checked:
            self.covered[shapes] = True
        return shapes in self.covered

    def _checked_call(self, args: Any, kwargs: Any, found: list[Any], shapes: Any) -> Any:
        output = self.example.forward(*args, **kwargs)
        try:
            self._check(Parts(output).tensors, found, shapes)
        except NotCoveredError as error:
            self.left[str(error)] += 1
            if shapes in self.covered:  # it was right for these sizes before
                self.failure = str(error)
                warnings.warn(f"{error}, so the model runs in torch from here on", stacklevel=2)
            self.covered[shapes] = False
            return output
        return self.example.outputs.filled(found)

    def _check(self, expected: list[Any], found: list[Any], shapes: Any) -> None:
        self.due = time.monotonic() + CHECK_EVERY_S
        if difference(expected, found) > self.tolerance:
            raise NotCoveredError(f"{self.runtime} gave other results than torch")
        self.checked.add(_small_sizes(shapes))
        self.covered[shapes] = True


def _small_sizes(shapes: Any) -> tuple[int, ...]:
    """Where a size is 0 or 1, `squeeze` and broadcasting act otherwise than they were traced."""
    return tuple(min(size, 2) for shape in shapes for size in shape)
