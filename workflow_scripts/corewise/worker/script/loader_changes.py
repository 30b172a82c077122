"""Changes the arguments that a script makes its DataLoaders with."""

from __future__ import annotations

import functools
import inspect
import multiprocessing
from collections.abc import Callable
from typing import Any

from corewise.records.changes import LOADER_WORKERS, Changes
from corewise.records.errors import SkipError
from corewise.records.sites import NOT_SHARDED
from corewise.worker.own_code import own_place
from corewise.worker.script.datasets import may_shard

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


def set_workers(torch: Any, changes: Changes, arguments: dict[str, Any]) -> None:
    count, had = changes.loader_workers, arguments.get("num_workers", 0)
    if count in (None, had) or LOADER_WORKERS in changes.written:
        return
    if changes.loader_place not in ("", own_place()):
        return
    dataset = arguments["dataset"]
    if isinstance(dataset, torch.utils.data.IterableDataset):
        is_known = changes.is_on_trial or type(dataset).__name__ in changes.sharded
        if not (is_known and may_shard(dataset, arguments.get("worker_init_fn"))):
            raise SkipError(NOT_SHARDED)
    arguments["num_workers"] = count
    if not count:
        if arguments.get("worker_init_fn"):
            arguments["num_workers"] = had
            raise SkipError("without workers, its worker_init_fn would never run")
        for name in WORKER_OPTIONS:
            arguments.pop(name, None)
    elif not had and not starts_by_fork():  # or the workers would run an unguarded script again
        arguments["multiprocessing_context"] = "fork"
