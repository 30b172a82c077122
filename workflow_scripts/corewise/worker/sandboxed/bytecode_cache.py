"""Keeps the bytecode that a run compiles, or each run would compile the same modules again."""

from __future__ import annotations

import importlib.machinery
import os
from typing import Any

from corewise.worker.own_code import outside_copy


def keep_in(folder: str) -> None:
    """Python checks each file against its source, so a stale one does no harm."""
    loader: Any = importlib.machinery.SourceFileLoader
    plain_get, plain_set = loader.get_data, loader.set_data

    def kept(path: str) -> str:
        return folder + outside_copy(os.path.abspath(path))

    def get_data(self: Any, path: Any) -> Any:
        is_kept = str(path).endswith(".pyc") and os.access(kept(path), os.R_OK)
        return plain_get(self, kept(path) if is_kept else path)

    def set_data(self: Any, path: str, *data: Any, **options: Any) -> None:
        plain_set(self, kept(path), *data, **options)

    loader.get_data, loader.set_data = get_data, set_data
