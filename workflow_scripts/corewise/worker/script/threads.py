"""Gives torch a count of threads, whatever the script itself asks for."""

from __future__ import annotations

import sys
from typing import Any

from corewise.worker.imports import after_import
from corewise.worker.script.tracker import is_loader_worker

# It sets one thread before it says that this is a worker.
LOADER_WORKER = "torch.utils.data._utils.worker"


class ThreadCount:
    def __init__(self, count: int) -> None:
        self.count = count
        self.is_overruling = False
        """Variables alone would not have done."""
        after_import("torch", self._on_torch)

    def are_as_asked(self) -> bool:
        return "torch" not in sys.modules or sys.modules["torch"].get_num_threads() == self.count

    def _on_torch(self, torch: Any) -> None:
        plain = torch.set_num_threads

        def set_num_threads(count: int) -> None:
            if is_loader_worker() or sys._getframe(1).f_globals["__name__"] == LOADER_WORKER:
                plain(count)
                return
            self.is_overruling |= count != self.count
            plain(self.count)

        torch.set_num_threads = set_num_threads
        if not self.are_as_asked():  # it has set a variable, or they stop at the cores
            self.is_overruling = True
            plain(self.count)
