"""Notes on objects that may be unhashable, and must neither be kept alive nor changed."""

from __future__ import annotations

import weakref
from typing import Any


class ByIdentity:
    def __init__(self) -> None:
        self.entries: dict[int, tuple[Any, Any]] = {}

    def get(self, key: Any) -> Any:
        return self.entries.get(id(key), (None, None))[1]

    def set(self, key: Any, value: Any) -> None:
        number = id(key)
        self.entries[number] = weakref.ref(key, lambda _: self.entries.pop(number, None)), value
