"""The size of torch's pool for running independent operators side by side."""

from __future__ import annotations

from corewise.changes.base import Loaded, Setting
from corewise.records.fix import Lines


class InterOpThreads(Setting):
    about = "Size of torch's inter-op pool."
    values = "count"
    default = None
    rank = 5
    tunes_kernels = True

    def holds(self, value: int, loaded: Loaded) -> bool:
        return bool(self.torch().get_num_interop_threads() == value)

    def lines(self, value: int, shape: str | None) -> Lines:
        return Lines(before_build=(f"torch.set_num_interop_threads({value})",))


SETTING = InterOpThreads()
