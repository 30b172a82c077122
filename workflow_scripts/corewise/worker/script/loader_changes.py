"""Lets others see each DataLoader as it is made, and as it begins an epoch."""

from __future__ import annotations

import functools
import inspect
import multiprocessing
from collections.abc import Callable
from typing import Any

# A loader without workers refuses these.
WORKER_OPTIONS = ("multiprocessing_context", "prefetch_factor", "persistent_workers", "timeout")


def before_loaders(torch: Any, change: Callable[[dict[str, Any]], None]) -> None:
    """`change` gets the arguments by their names, and `self` is the loader."""
    kind = torch.utils.data.DataLoader
    plain, signature = kind.__init__, inspect.signature(kind.__init__)

    @functools.wraps(plain)
    def make(*args: Any, **kwargs: Any) -> None:
        try:
            arguments = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError:  # torch's own error is the clearer one
            plain(*args, **kwargs)
            return
        change(arguments)
        plain(arguments.pop("self"), **arguments)

    kind.__init__ = make


def before_epochs(torch: Any, action: Callable[[Any], None]) -> None:
    kind = torch.utils.data.DataLoader
    plain = kind.__iter__

    def start(loader: Any) -> Any:
        action(loader)
        return plain(loader)

    kind.__iter__ = start


def starts_by_fork() -> bool:
    chosen = multiprocessing.get_start_method(allow_none=True)
    return (chosen or multiprocessing.get_all_start_methods()[0]) == "fork"
