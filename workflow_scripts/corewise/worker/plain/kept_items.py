"""What the change `items_once` hands over."""

from __future__ import annotations

import copy
from typing import Any

# So many items are stacked at a time, so that they never lie in memory twice.
CHUNK = 1024


def stacked_items(dataset: Any) -> list[Any]:
    """A tensor for each part of an item, with a row for each item."""
    import torch

    if type(dataset) is torch.utils.data.TensorDataset:
        return list(dataset.tensors)
    columns: list[Any] = []
    for start in range(0, len(dataset), CHUNK):
        rows = range(start, min(start + CHUNK, len(dataset)))
        parts = torch.utils.data.default_collate([dataset[row] for row in rows])
        columns = columns or [part.new_empty(len(dataset), *part.shape[1:]) for part in parts]
        for at, part in enumerate(parts):
            columns[at][rows.start : rows.stop] = part
    return columns


class KeptItems:
    """A dataset's items, made once. They must come out the same each time.

    With `stacked`, a batch is fetched by one index, and its DataLoader needs `collate_fn=list`.
    With `fixed_steps`, only so many steps of `dataset.transform` are kept, and the rest run anew.
    """

    def __init__(self, dataset: Any, stacked: bool = False, fixed_steps: int | None = None) -> None:
        self._dataset, self._random_steps = dataset, []
        if fixed_steps is not None:
            dataset, steps = copy.copy(dataset), dataset.transform.transforms
            dataset.transform = copy.copy(dataset.transform)
            dataset.transform.transforms = steps[:fixed_steps]
            self._random_steps = steps[fixed_steps:]
        self._columns = stacked_items(dataset) if stacked else []
        self._items = [] if stacked else [dataset[row] for row in range(len(dataset))]

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, row: int) -> Any:
        if self._columns:
            return self._dataset[row]
        if not self._random_steps:
            return self._items[row]
        sample, *rest = self._items[row]
        sample = sample.clone() if hasattr(sample, "clone") else sample  # a step may work in place
        for step in self._random_steps:
            sample = step(sample)
        return (sample, *rest)

    def __getitems__(self, rows: list[int]) -> list[Any]:
        if not self._columns:
            return [self[row] for row in rows]
        import torch

        index = torch.as_tensor(rows)
        return [column[index] for column in self._columns]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._dataset, name)
