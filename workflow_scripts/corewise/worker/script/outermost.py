"""Lets others stand around each call of an outermost module that has weights."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

# It gets what makes the call, the module, and the call's arguments and keywords.
Wrapper = Callable[[Callable[..., Any], Any, "tuple[Any, ...]", "dict[str, Any]"], Any]
QUANTISED = ("Linear", "LSTM", "GRU", "RNNCell", "LSTMCell", "GRUCell")
_wrappers: list[Wrapper] = []


def around_models(torch: Any, wrapper: Wrapper) -> None:
    """A later wrapper stands inside the earlier ones."""
    if not _wrappers:
        _watch_calls(torch)
    _wrappers.append(wrapper)


def weighted_layers(module: Any) -> int:
    """No setting changes this count. A transform or a loss has none."""

    def has_weights(layer: Any) -> bool:
        kind = type(layer)
        is_quantised = "quantized" in kind.__module__ and kind.__name__ in QUANTISED
        return is_quantised or next(layer.parameters(recurse=False), None) is not None

    return sum(map(has_weights, module.modules()))


class ByIdentity:
    """Notes on objects that may be unhashable, and must neither be kept alive nor changed."""

    def __init__(self) -> None:
        self.entries: dict[int, tuple[Any, Any]] = {}

    def get(self, key: Any) -> Any:
        return self.entries.get(id(key), (None, None))[1]

    def set(self, key: Any, value: Any) -> None:
        number = id(key)
        self.entries[number] = weakref.ref(key, lambda _: self.entries.pop(number, None)), value


def _watch_calls(torch: Any) -> None:
    plain_call = torch.nn.Module.__call__
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
    thread, layers = threading.local(), ByIdentity()

    def through(depth: int, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if depth == len(_wrappers):
            return plain_call(module, *args, **kwargs)
        inner = functools.partial(through, depth + 1, module)
        return _wrappers[depth](inner, module, args, kwargs)

    def call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling() or getattr(thread, "is_inside", False):
            return plain_call(module, *args, **kwargs)
        if layers.get(module) is None:
            layers.set(module, weighted_layers(module))
        if not layers.get(module):
            return plain_call(module, *args, **kwargs)
        thread.is_inside = True
        try:
            return through(0, module, *args, **kwargs)
        finally:
            thread.is_inside = False

    torch.nn.Module.__call__ = call
