"""Numbers too small for a float's full precision are slow; this makes them zero."""

from __future__ import annotations

from collections.abc import Sequence

from corewise.changes.base import Loaded, Setting, Situation
from corewise.records.errors import SkipError
from corewise.records.fix import Lines

# Below float32's smallest normal number, which is 1.2e-38.
DENORMAL = 1e-39


class FlushDenormal(Setting):
    about = "Treat denormal numbers as zero."
    values = "flag"
    default = False
    rank = 40
    tunes_kernels = True

    def holds(self, value: bool, loaded: Loaded) -> bool:
        is_flushed = bool(self.torch().tensor([DENORMAL]).mul(0.5).item() == 0)
        if not (is_flushed or self.torch().set_flush_denormal(True)):
            raise SkipError("this CPU cannot flush denormal numbers")
        return is_flushed

    def trials(self, situation: Situation) -> Sequence[bool]:
        # They come late in training, and a script is timed over its first steps.
        return [True] if situation.may_use_torch and situation.profile.sites is None else []

    def lines(self, value: bool, shape: str | None) -> Lines:
        """The flag is per thread, and pool threads inherit it when they are created."""
        return Lines(before_build=("torch.set_flush_denormal(True)",))


SETTING = FlushDenormal()
