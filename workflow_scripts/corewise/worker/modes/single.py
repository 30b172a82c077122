"""One worker in the main thread: serial, intra_op and dataloader."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.records.spec import Spec
from corewise.worker.build import build
from corewise.worker.worker import Worker


class Single:
    size = 1
    lockstep = False
    worker_class = Worker

    def __init__(self, spec: Spec) -> None:
        self.worker = self.worker_class(spec, build(spec, spec.masks[0] if spec.masks else None))

    def each(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[dict[str, Any]]:
        return [getattr(self.worker, method)(*arguments[0])]
