"""Endless streams of batches, dealt out among workers. Imported only for work with a dataset."""

from __future__ import annotations

import functools
import itertools
import multiprocessing
import os
import pickle
from collections.abc import Iterable, Iterator
from typing import Any

from corewise.records.spec import Setup
from corewise.worker.plain.job import Job
from corewise.worker.plain.stepper import Seat
from corewise.worker.task import Task

ORDERING = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "generator")
NEED_WORKERS = ("prefetch_factor", "persistent_workers", "multiprocessing_context", "timeout")


class Repeated:
    def __init__(self, source: Iterable[Any]) -> None:
        self.source = source

    def __iter__(self) -> Iterator[Any]:
        while True:
            is_empty = True
            for item in self.source:
                is_empty = False
                yield item
            if is_empty:
                raise ValueError("the dataset is empty, or can be read only once")


def index_batches(task: Task, seat: Seat) -> Iterator[list[int]]:
    """The same sequence of global batches in every mode. It wraps round, so none is short."""
    import torch

    batches: Iterator[list[int]]
    if task.loader.get("batch_sampler") is not None:
        batches = iter(Repeated(task.loader["batch_sampler"]))
    else:
        order = task.loader.get("sampler")
        if order is None and task.loader.get("shuffle"):
            generator = torch.Generator().manual_seed(0)
            order = torch.utils.data.RandomSampler(task.dataset, generator=generator)
        indices = iter(Repeated(range(len(task.dataset)) if order is None else order))
        batches = (list(itertools.islice(indices, task.batch_size)) for _ in itertools.count())
    if seat.lockstep:
        return (batch[seat.rank :: seat.size] for batch in batches)
    return itertools.islice(batches, seat.rank, None, seat.size)


def is_iterable(task: Task) -> bool:
    from torch.utils.data import IterableDataset

    return isinstance(task.dataset, IterableDataset) or not hasattr(task.dataset, "__getitem__")


def own_options(task: Task) -> dict[str, Any]:
    return {key: value for key, value in task.loader.items() if key not in ORDERING}


def pickling_error(task: Task) -> Exception | None:
    try:
        pickle.dumps((type(task.dataset), own_options(task)))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        return error
    return None


def loader_start_method(setup: Setup, task: Task) -> str:
    """A fork is safe: loader workers run one thread, so they never touch the parent's pool."""
    if setup.start_method or not setup.as_today or pickling_error(task):
        return setup.start_method or "fork"
    # Python's own choice, which is forkserver from 3.14. A child has inherited its parent's.
    is_child = multiprocessing.parent_process() is not None
    chosen = None if is_child else multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]


def pin_loader_worker(masks: list[list[int]], then: Any, worker: int) -> None:
    os.sched_setaffinity(0, masks[worker])
    if then is not None:
        then(worker)


def loader_options(setup: Setup, task: Task, workers: int) -> dict[str, Any]:
    options = {**own_options(task), "num_workers": workers}
    if not workers:
        return {key: value for key, value in options.items() if key not in NEED_WORKERS}
    if setup.start_method == "spawn" or "multiprocessing_context" not in options:
        options["multiprocessing_context"] = loader_start_method(setup, task)
    if setup.masks and (masks := setup.masks[setup.workers :]):
        then = options.get("worker_init_fn")
        options["worker_init_fn"] = functools.partial(pin_loader_worker, masks, then)
    return options


def loader_workers_of(setup: Setup, task: Task) -> int:
    own = int(task.loader.get("num_workers", 0))
    return own if setup.loader_workers is None else setup.loader_workers


def stream(setup: Setup, task: Task, seat: Seat, workers: int = 0) -> Iterator[Any]:
    from torch.utils.data import DataLoader, IterableDataset

    options = loader_options(setup, task, workers)
    if not is_iterable(task):
        return iter(DataLoader(task.dataset, batch_sampler=index_batches(task, seat), **options))
    IterableDataset.register(Repeated)  # to derive it, torch would have to be imported first
    endless: Any = Repeated(task.dataset)
    return iter(DataLoader(endless, batch_size=task.batch_size // seat.parts, **options))


def endless_batches(job: Job, task: Task, seat: Seat) -> Iterator[Any]:
    return stream(job.setup, task, seat, loader_workers_of(job.setup, task))
