"""A way to run a piece of work. `config.cells` makes these, so that equal ways are equal."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, ClassVar

from corewise.records.storage import stored_name


@dataclass(frozen=True, order=True)
class Cell:
    """With the work's name and params, it is a row's key."""

    python: str
    mode: str
    threads: int
    settings_json: str = "{}"
    """Text, so that a cell can be hashed and sorted."""

    __pydantic_config__: ClassVar = {"alias_generator": stored_name}

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self.settings_json))


@dataclass(frozen=True)
class Layout:
    """A cell in terms of workers and threads. None means "as the user has it"."""

    mode: str
    workers: int
    native_threads: int | None
    loader_workers: int | None
    settings: dict[str, Any]
    as_today: bool
    is_pinned: bool = False
    start_method: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    """Arguments to lay over the work's own."""
