"""Watches a module through one call in torch, to learn whether an export could do the same."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from corewise.runtimes.ambient import has_autocast, random_state
from corewise.runtimes.calls import NotCoveredError, Parts, difference, form_of
from corewise.runtimes.state import Snapshot

KEEPS_STATE = "it changes its own state as it runs"
# With less of the weights, a part is seldom most of the time.
LEAST_PART_SHARE = 0.5


class Example:
    """The last call that it has seen, or why that cannot be exported."""

    def __init__(self, module: Any, forward: Callable[..., Any]) -> None:
        self.module, self.forward = module, forward
        self.refusal = "it was not called"

    def call(self, *args: Any, **kwargs: Any) -> Any:
        import torch

        try:
            self.form = form_of((args, kwargs), [], torch.Tensor)
            self.inputs = Parts((args, kwargs))
            state, draws = Snapshot(self.module), random_state()
        except Exception as error:  # its arguments and its weights may be of any kind
            self.refusal = str(error)
            return self.forward(*args, **kwargs)
        output = self.forward(*args, **kwargs)
        try:
            self.outputs = Parts(output)
            self.refusal = KEEPS_STATE if not state.holds() else self._fault((args, kwargs), draws)
            self.private_weights = state.weights.marked
        except Exception as error:
            self.refusal = str(error)
        return output

    def _fault(self, arguments: Any, draws: list[Any]) -> str:
        import torch

        after: list[Any] = []
        form = form_of(arguments, after, torch.Tensor)
        inner = list(self.module.modules())[1:]
        if form != self.form or difference(self.inputs.tensors, after):
            return "it changes its arguments"
        if random_state() != draws:
            return "it draws random numbers, as dropout does without eval()"
        if any(layer._forward_hooks or layer._forward_pre_hooks for layer in inner):
            return "its layers have hooks, which an export would not call"
        if self.outputs.has_gradients:
            return "it keeps gradients; call it under torch.inference_mode()"
        if has_autocast(torch):
            return "it runs under autocast"
        for leaf in self.outputs.others:
            if leaf is not None:
                raise NotCoveredError(f"it returns a {type(leaf).__name__}")
        return "" if self.inputs.tensors and self.outputs.tensors else "it has no tensors to pass"


def weight_count(module: Any) -> int:
    return sum(weight.numel() for weight in module.parameters())


def heavy_parts(model: Any) -> Iterator[Any]:
    """Its heaviest child, that one's heaviest, and so on. A single layer would gain nothing."""
    part, least = model, LEAST_PART_SHARE * weight_count(model)
    while children := [child for child in part.children() if any(True for _ in child.children())]:
        part = max(children, key=weight_count)
        if weight_count(part) < least:
            return
        yield part


@contextlib.contextmanager
def with_forward(module: Any, forward: Callable[..., Any]) -> Iterator[None]:
    own = vars(module).get("forward")
    module.forward = forward
    try:
        yield
    finally:
        if own is None:
            del module.forward
        else:
            module.forward = own
