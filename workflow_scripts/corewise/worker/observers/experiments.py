"""Calls a model again in another way, to see what that way would gain."""

from __future__ import annotations

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from corewise.worker.observers import inputs
from corewise.worker.observers.modules import CallSite

# For one comparison. `why` has about a second for all of them.
ALLOWED_S = 0.15
MOST_PAIRS = 15
# A call that takes this long fills the cores by itself, and more of them would take too long.
LARGE_CALL_S = 0.15
MOST_IN_BATCH = 32
LEAST_IN_BATCH = 4
# With more of its positions in use, padding is no cause, and the experiment not worth its time.
MOST_KEPT = 0.75


def gain(before: Callable[[], Any], after: Callable[[], Any], known_s: float = math.inf) -> float:
    """In turns, and by the quickest of each: the first call of a kind sets things up.

    `known_s` is a time that `before` has been seen to take.
    """
    after()
    times_s: list[tuple[float, float]] = []
    deadline = time.monotonic() + ALLOWED_S
    while not times_s or (len(times_s) < MOST_PAIRS and time.monotonic() < deadline):
        times_s.append((_seconds(before), _seconds(after)))
    before_s, after_s = map(min, zip(*times_s))
    return float(min(known_s, before_s) / after_s)


def try_other_ways(torch: Any, site: CallSite, has_backward: bool) -> None:
    """What it finds goes into the site's facts. A model that refuses a way shows nothing."""
    module, args, kwargs = site.last_call
    if _has_token_cache(kwargs):  # each of our calls would add to it
        args, kwargs = (), {"input_ids": kwargs.get("input_ids")}
    with _leaving_no_trace(torch, module):
        with contextlib.suppress(Exception):
            if site.facts["adds_a_token"] and not _has_token_cache(site.last_call[2]):
                site.facts["last_token_gain"] = _last_token_gain(torch, module, args, kwargs, site)
        with contextlib.suppress(Exception):
            if padding := sum(one.share for one in site.paddings) / len(site.paddings):
                site.facts["trimmed_gain"] = _trimmed_gain(torch, module, args, kwargs, 1 - padding)
        with contextlib.suppress(Exception):
            if site.facts["samples"] == 1:
                site.facts["batch_gain"] = _batch_gain(torch, module, args, kwargs)
        with contextlib.suppress(Exception):
            if site.facts["keeps_graph"] and not has_backward:
                ways = (torch.enable_grad(), torch.no_grad())
                calls = (way(lambda: module(*args, **kwargs)) for way in ways)
                site.facts["no_grad_gain"] = gain(*calls)


def _has_token_cache(kwargs: Any) -> bool:
    return any(hasattr(value, "get_seq_length") for value in kwargs.values())


def _last_token_gain(torch: Any, module: Any, args: Any, kwargs: Any, site: CallSite) -> float:
    """Over the usual call, if the last one happened to have a shorter sequence."""
    length = inputs.tensors_in(torch, (args, kwargs))[0].shape[1]

    def last(tensor: Any) -> Any:
        return tensor[..., -1:] if tensor.shape[-1:] == (length,) else tensor

    last_args, last_kwargs = inputs.mapped(torch, (args, kwargs), last)
    with torch.no_grad():
        whole = functools.partial(module, *args, **kwargs)
        longer = max(1.0, site.seconds / site.calls / _seconds(whole))
        return longer * gain(whole, lambda: module(*last_args, **last_kwargs))


def _trimmed_gain(torch: Any, module: Any, args: Any, kwargs: Any, kept: float) -> float | None:
    if kept > MOST_KEPT:
        return None
    length = inputs.tensors_in(torch, (args, kwargs))[0].shape[1]

    def trimmed(tensor: Any) -> Any:
        is_a_sequence = tensor.shape[1:2] == (length,)
        return tensor[:, : math.ceil(kept * length)].contiguous() if is_a_sequence else tensor

    short_args, short_kwargs = inputs.mapped(torch, (args, kwargs), trimmed)
    with torch.no_grad():
        return gain(lambda: module(*args, **kwargs), lambda: module(*short_args, **short_kwargs))


def _batch_gain(torch: Any, module: Any, args: Any, kwargs: Any) -> float | None:
    alone = torch.no_grad()(lambda: module(*args, **kwargs))
    alone_s = _seconds(alone)
    if alone_s > LARGE_CALL_S:
        return None
    count = max(LEAST_IN_BATCH, min(MOST_IN_BATCH, int(ALLOWED_S / alone_s)))
    first = inputs.tensors_in(torch, (args, kwargs))[0]
    if first.numel() == 1:  # one token mostly waits for the weights, so many more cost little
        count = max(count, MOST_IN_BATCH // 2)

    def repeated(tensor: Any) -> Any:
        if first.ndim == 1:
            return torch.stack([tensor] * count)
        if 1 not in tensor.shape:
            return tensor
        # A recurrent layer's state has its layers first, and then its samples.
        is_second = tensor is not first and tensor.ndim == 3 and tensor.shape[:2] == (1, 1)
        return torch.cat([tensor] * count, 1 if is_second else list(tensor.shape).index(1))

    many_args, many_kwargs = inputs.mapped(torch, (args, kwargs), repeated)
    return count * gain(alone, torch.no_grad()(lambda: module(*many_args, **many_kwargs)))


@contextlib.contextmanager
def _leaving_no_trace(torch: Any, module: Any) -> Iterator[None]:
    """While it trains, batch normalisation would learn from our calls."""
    modes = [(layer, layer.training) for layer in module.modules()]
    for layer, _ in modes:
        layer.training = False
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for layer, was_training in modes:
            layer.training = was_training


def _seconds(action: Callable[[], Any]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began
