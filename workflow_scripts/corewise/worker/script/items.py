"""In a survey: makes a few of a dataset's items twice, to see whether they could be kept."""

from __future__ import annotations

import contextlib
import copy
import statistics
import time
from typing import Any

from corewise.runtimes.ambient import random_state
from corewise.worker.values import leaves

# They are spread over the dataset, since its items may differ in size.
TRIED_ITEMS = 4
# Python keeps about this much for a tensor or an image, beside its numbers.
OBJECT_BYTES = 500


def keeping(torch: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Fields of `LoaderSite`; none if its items cannot be kept."""
    dataset = arguments["dataset"]
    # Another collate function might change the items that it is given.
    is_usual = arguments.get("collate_fn") is None and arguments.get("batch_size", 1) is not None
    if not is_usual or isinstance(dataset, torch.utils.data.IterableDataset):
        return {}
    if type(dataset) is torch.utils.data.TensorDataset:
        return {"keeping": "stacked=True"}
    with contextlib.suppress(Exception):  # a dataset may raise anything
        if found := _if_fixed(torch, dataset):
            return found
        steps = dataset.transform.transforms
        for count in reversed(range(len(steps))):
            shorter = copy.copy(dataset)
            shorter.transform = copy.copy(dataset.transform)
            shorter.transform.transforms = steps[:count]
            if type(shorter[0]) is tuple and (found := _if_fixed(torch, shorter)):
                return {**found, "keeping": f"fixed_steps={count}"}
    return {}


def _if_fixed(torch: Any, dataset: Any) -> dict[str, Any]:
    rows = [at * len(dataset) // TRIED_ITEMS for at in range(TRIED_ITEMS)]
    before, items, times_s = random_state(), [dataset[row] for row in rows], []
    for row, item in zip(rows, items):
        began = time.perf_counter()
        again = dataset[row]
        times_s.append(time.perf_counter() - began)
        if random_state() != before or _contents(again) != _contents(item):
            return {}
    forms = {tuple(map(_form, item)) if type(item) in (tuple, list) else (None,) for item in items}
    is_stackable = len(forms) == 1 and None not in next(iter(forms))
    sizes = [sum(len(part) for part in _contents(item)) for item in items]
    each = statistics.fmean(sizes) + (0 if is_stackable else OBJECT_BYTES)
    return {
        "keeping": "stacked=True" if is_stackable else "items",
        "keeping_s": len(dataset) * statistics.median(times_s),
        "keeping_mb": len(dataset) * each / 2**20,
    }


def _contents(item: Any) -> list[bytes]:
    """Tensors, arrays and images all give their bytes."""
    parts = (one.detach().numpy() if hasattr(one, "detach") else one for one in leaves(item))
    return [one.tobytes() if hasattr(one, "tobytes") else repr(one).encode() for one in parts]


def _form(part: Any) -> Any:
    """None for what `default_collate` does not turn into a tensor."""
    if hasattr(part, "shape") and hasattr(part, "dtype"):
        return tuple(part.shape), part.dtype
    return type(part) if type(part) in (int, float, bool) else None
