"""Endless streams of batches, dealt out among workers. Imported only for work with a dataset."""

from __future__ import annotations

import functools
import itertools
import multiprocessing
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from corewise.records.errors import CellError, SkipError
from corewise.worker.plain.loading import NEED_LOADER_WORKERS, pin_loader_worker
from corewise.worker.task import Task

ORDERING = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "generator")


@dataclass(frozen=True)
class Share:
    """Which part of the data a worker takes: every nth batch, or an nth of every batch."""

    rank: int = 0
    size: int = 1
    within_batch: bool = False


def repeat(source: Iterable[Any]) -> Iterator[Any]:
    while True:
        empty = True
        for item in source:
            empty = False
            yield item
        if empty:
            raise CellError("the dataset is empty, or can be read only once")


class Repeated(IterableDataset[Any]):
    def __init__(self, dataset: Iterable[Any]) -> None:
        self.dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        return repeat(self.dataset)


def index_batches(task: Task, share: Share) -> Iterator[list[int]]:
    """The same sequence of global batches in every mode. It wraps round, so none is short."""
    batches: Iterator[list[int]]
    if task.loader.get("batch_sampler") is not None:
        batches = repeat(task.loader["batch_sampler"])
    else:
        order = task.loader.get("sampler")
        if order is None and task.loader.get("shuffle"):
            order = torch.utils.data.RandomSampler(
                task.dataset, generator=torch.Generator().manual_seed(0)
            )
        indices = repeat(range(len(task.dataset)) if order is None else order)
        batches = (list(itertools.islice(indices, task.batch_size)) for _ in itertools.count())
    if share.within_batch:
        return (batch[share.rank :: share.size] for batch in batches)
    return itertools.islice(batches, share.rank, None, share.size)


def is_iterable(task: Task) -> bool:
    return isinstance(task.dataset, IterableDataset) or not hasattr(task.dataset, "__getitem__")


def backlog(task: Task, workers: int) -> int:
    """How many steps use up all that the loader's workers can have prepared while we rested."""
    return workers * (int(task.loader.get("prefetch_factor") or 2) + 1)


def _own_options(task: Task) -> dict[str, Any]:
    return {key: value for key, value in task.loader.items() if key not in ORDERING}


def _pickling_error(task: Task) -> Exception | None:
    options = _own_options(task)
    try:
        pickle.dumps((type(task.dataset), options))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        return error
    return None


def usual_start_method(task: Task) -> str:
    """How a DataLoader would start its workers in the user's program: forkserver, from 3.14."""
    # In a child of ours, the method that is set is the one that we started it with.
    is_ours = multiprocessing.parent_process() is not None
    chosen = None if is_ours else multiprocessing.get_start_method(allow_none=True)
    method = chosen or multiprocessing.get_all_start_methods()[0]
    return "fork" if _pickling_error(task) else method  # nothing else could have worked


def stream(
    task: Task,
    share: Share,
    workers: int = 0,
    start_method: str = "fork",
    masks: list[list[int]] | None = None,
) -> Iterator[Any]:
    options = _own_options(task)
    options["num_workers"] = workers
    if not workers:
        options = {key: value for key, value in options.items() if key not in NEED_LOADER_WORKERS}
    elif start_method == "spawn":
        if error := _pickling_error(task):
            raise SkipError(f"spawn needs a dataset that can be pickled: {error}")
        options["multiprocessing_context"] = "spawn"
    else:
        # Forking is safe here: loader workers run one thread, so they never touch the parent's
        # OpenMP pool, which is what hangs other forked children.
        options.setdefault("multiprocessing_context", start_method)
    if workers and masks:
        options["worker_init_fn"] = functools.partial(
            pin_loader_worker, masks, options.get("worker_init_fn")
        )
    if is_iterable(task):
        size = task.batch_size // share.size if share.within_batch else task.batch_size
        return iter(DataLoader(Repeated(task.dataset), batch_size=size, **options))
    return iter(DataLoader(task.dataset, batch_sampler=index_batches(task, share), **options))
