"""What happens in torch, for whoever wants to know. Each place is hooked once, when first asked.

Listen only after torch has been imported. At an event, all that listen `before` it are called,
then those that stand `around` it, the latest outermost, and then those that listen `after` it.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import threading
from collections.abc import Callable
from typing import Any

from corewise.worker.by_identity import ByIdentity

Listener = Callable[..., Any]
QUANTISED = ("Linear", "LSTM", "GRU", "RNNCell", "LSTMCell", "GRUCell")


class TorchEvent:
    """A call of any of some functions, which are named by their path from `torch`."""

    def __init__(self, *paths: str) -> None:
        self.paths, self.is_hooked = paths, False
        self.earlier: list[Listener] = []
        self.wrappers: list[Listener] = []
        self.later: list[Listener] = []

    def before(self, listener: Listener) -> None:
        """It gets the call's arguments."""
        self._add(self.earlier, listener)

    def around(self, wrapper: Listener) -> None:
        """It gets the function and then the arguments, and must make the call."""
        self._add(self.wrappers, wrapper)

    def after(self, listener: Listener) -> None:
        """It gets the result and then the arguments."""
        self._add(self.later, listener)

    def note(self, listener: Listener) -> None:
        """As `after`, but its errors are dropped."""
        self.after(harmless(listener))

    def _add(self, listeners: list[Listener], listener: Listener) -> None:
        if not self.is_hooked:
            for path in self.paths:
                place, _, name = path.rpartition(".")
                torch = sys.modules["torch"]
                owner = operator.attrgetter(place)(torch) if place else torch
                setattr(owner, name, self._hook(getattr(owner, name)))
            self.is_hooked = True
        listeners.append(listener)

    def _hook(self, plain: Listener) -> Listener:
        @functools.wraps(plain)
        def hooked(*args: Any, **kwargs: Any) -> Any:
            return self._emit(plain, args, kwargs)

        return hooked

    def _emit(self, call: Listener, args: Any, kwargs: Any) -> Any:
        for listener in self.earlier:
            listener(*args, **kwargs)
        for wrapper in self.wrappers:
            call = functools.partial(wrapper, call)
        result = call(*args, **kwargs)
        for listener in self.later:
            listener(result, *args, **kwargs)
        return result


class Outermost(TorchEvent):
    """One that is not emitted again inside itself, as a pass is under activation checkpoints."""

    def __init__(self, *paths: str) -> None:
        super().__init__(*paths)
        self.thread = threading.local()

    def _emit(self, call: Listener, args: Any, kwargs: Any) -> Any:
        if getattr(self.thread, "is_inside", False):
            return call(*args, **kwargs)
        self.thread.is_inside = True
        try:
            return super()._emit(call, args, kwargs)
        finally:
            self.thread.is_inside = False


class ModelCall(Outermost):
    """Of a module that has weights. A transform or a loss has none."""

    def _hook(self, plain: Listener) -> Listener:
        compiler = getattr(sys.modules["torch"], "compiler", None)
        is_compiling, layers = getattr(compiler, "is_compiling", bool), ByIdentity()

        def hooked(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling() or getattr(self.thread, "is_inside", False):
                return plain(module, *args, **kwargs)
            if layers.get(module) is None:
                layers.set(module, weighted_layers(module))
            if not layers.get(module):
                return plain(module, *args, **kwargs)
            return self._emit(plain, (module, *args), kwargs)

        return hooked


MODEL_CALL = ModelCall("nn.Module.__call__")
BACKWARD = Outermost("autograd.backward", "autograd.grad")
NEW_MODULE = TorchEvent("nn.Module.__init__", "nn.Module.__setstate__")
CAST = TorchEvent(*(f"nn.Module.{name}" for name in ("to", "half", "bfloat16", "double")))
EVAL = TorchEvent("nn.Module.eval")
NEW_OPTIMIZER = TorchEvent("optim.Optimizer.__init__")
CLIPPING = TorchEvent("nn.utils.clip_grad_norm_", "nn.utils.clip_grad_value_")
NEW_LOADER = TorchEvent("utils.data.DataLoader.__init__")
EPOCH = TorchEvent("utils.data.DataLoader.__iter__")
BATCH = TorchEvent("utils.data.dataloader._BaseDataLoaderIter.__next__")
SAVE = TorchEvent("save")


@functools.cache
def schedulers_steps() -> TorchEvent:
    """Which kinds have a `step` of their own depends on torch's version."""
    kinds = vars(sys.modules["torch"].optim.lr_scheduler).items()
    own = [name for name, kind in kinds if isinstance(kind, type) and "step" in vars(kind)]
    return TorchEvent(*(f"optim.lr_scheduler.{name}.step" for name in own if name != "Optimizer"))


def before_updates(listener: Callable[[Any], Any]) -> None:
    """It gets the optimizer. Each kind has a `step` of its own, so this takes torch's hook."""
    optimizers = sys.modules["torch.optim.optimizer"]
    optimizers.register_optimizer_step_pre_hook(lambda optimizer, *_: listener(optimizer))


def after_updates(listener: Callable[[Any], Any]) -> None:
    optimizers = sys.modules["torch.optim.optimizer"]
    optimizers.register_optimizer_step_post_hook(lambda optimizer, *_: listener(optimizer))


def harmless(listener: Listener) -> Listener:
    """A note is never worth the user's run."""

    def noting(*args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception):
            listener(*args, **kwargs)

    return noting


def after_call(owner: Any, name: str, listener: Listener) -> None:
    """As `TorchEvent.note`, for a function that has no other listener."""
    plain, note = getattr(owner, name), harmless(listener)

    @functools.wraps(plain)
    def noted(*args: Any, **kwargs: Any) -> Any:
        result = plain(*args, **kwargs)
        note(result, *args, **kwargs)
        return result

    setattr(owner, name, noted)


def weighted_layers(module: Any) -> int:
    """No setting changes this count."""

    def has_weights(layer: Any) -> bool:
        kind = type(layer)
        is_quantised = "quantized" in kind.__module__ and kind.__name__ in QUANTISED
        return is_quantised or next(layer.parameters(recurse=False), None) is not None

    return sum(map(has_weights, module.modules()))
