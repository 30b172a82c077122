"""The size of torch's pool for running independent operators side by side."""

from __future__ import annotations

from collections.abc import Sequence

from corewise.changes.base import Loaded, Setting, Start
from corewise.records.edits import AtTop, Edit
from corewise.records.fix import Lines
from corewise.records.sites import Sites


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

    def edits(self, value: int, start: Start, sites: Sites) -> Sequence[Edit]:
        return [AtTop(self.lines(value, None).before_build)]


SETTING = InterOpThreads()
