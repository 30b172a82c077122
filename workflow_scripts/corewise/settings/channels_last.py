"""Images and filters in the order that the CPU's convolutions prefer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.settings.base import Setting, Situation, has_images


class ChannelsLast(Setting):
    about = "Keep images and filters in NHWC order."
    values = "flag"
    default = False
    rank = 10
    may_raise = True
    relieves = ("allocator",)  # it spares the copies into that order
    pays_with_others = True

    def after_build(self, value: bool, model: Any, shape: str) -> Any:
        self.require_module(model)
        if not has_images(model):
            raise SkipError("channels_last applies to 2-D convolutions, and this model has none")
        # The inputs can stay as they are: a convolution follows the order of its weights.
        model.to(memory_format=self.torch().channels_last)
        return model

    def trials(self, situation: Situation) -> Sequence[bool]:
        return [True] if situation.profile.has_images else []

    def lines(self, value: bool, shape: str | None) -> Lines:
        return Lines(after_build=("model.to(memory_format=torch.channels_last)",))


SETTING = ChannelsLast()
