"""The workload's batches in a plain script."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import Any

from corewise.worker.plain.building import Workload
from corewise.worker.plain.measured import AS_TODAY, CPUS, LOADER_WORKERS, START_METHOD, WORKERS

NEED_LOADER_WORKERS = (
    "prefetch_factor",
    "persistent_workers",
    "multiprocessing_context",
    "timeout",
)


def pin_loader_worker(masks: list[list[int]], then: Any, worker: int) -> None:
    os.sched_setaffinity(0, masks[worker])
    if then is not None:
        then(worker)


def loader_options(workload: Workload) -> dict[str, Any]:
    options = dict(workload.get("loader", {}))
    if LOADER_WORKERS is not None:
        options["num_workers"] = LOADER_WORKERS
    if not options.get("num_workers"):
        return {name: value for name, value in options.items() if name not in NEED_LOADER_WORKERS}
    if START_METHOD is not None:
        options["multiprocessing_context"] = START_METHOD
    elif not AS_TODAY:
        options.setdefault("multiprocessing_context", "fork")
    if CPUS and LOADER_WORKERS:
        own = options.get("worker_init_fn")
        options["worker_init_fn"] = functools.partial(pin_loader_worker, CPUS[WORKERS:], own)
    return options


def endless_batches(workload: Workload, rank: int) -> Iterator[Any]:
    """Pairs of inputs and target."""
    import torch.utils.data

    dataset, options = workload["dataset"], loader_options(workload)
    if "batch_sampler" not in options:
        options["batch_size"] = workload["batch_size"]
        if "sampler" not in options and not isinstance(dataset, torch.utils.data.IterableDataset):
            # One long epoch, so that the loader never starts over.
            seed = torch.Generator().manual_seed(rank)
            options.pop("shuffle", None)
            options["sampler"] = torch.utils.data.RandomSampler(dataset, False, 10**12, seed)
    while True:
        for batch in torch.utils.data.DataLoader(dataset, **options):
            is_pair = isinstance(batch, (tuple, list)) and len(batch) == 2
            yield batch if is_pair else (batch, None)
