"""What a cell changes in a script."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

# The names of the changes that are no setting.
THREADS = "threads"
LOADER_WORKERS = "loader workers"


@dataclass(frozen=True)
class Changes:
    """What a cell changes in a script, beyond its variables. None is "as the script has it"."""

    settings: dict[str, Any] = field(default_factory=dict)
    threads: int | None = None
    loader_workers: int | None = None

    @property
    def touches_code(self) -> bool:
        return bool(self.settings) or self.loader_workers is not None
