"""Images and filters in the order that the CPU's convolutions prefer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.records.edits import Edit, OnModel
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import Sites
from corewise.settings.base import Seen, Setting, Situation, Start, has_images

LINE = "{}.to(memory_format=torch.channels_last)"


class ChannelsLast(Setting):
    about = "Keep images and filters in NHWC order."
    values = "flag"
    default = False
    rank = 10
    tunes_kernels = True
    may_raise = True
    relieves = ("allocator",)  # it spares the copies into that order
    pays_with_others = True
    redraws = ("layout",)  # dropout fills its mask in the order of memory

    def after_build(self, value: bool, model: Any, shape: str) -> Any:
        self.require_module(model)
        if not has_images(model):
            raise SkipError("channels_last applies to 2-D convolutions, and this model has none")
        # The inputs can stay as they are: a convolution follows the order of its weights.
        model.to(memory_format=self.torch().channels_last)
        return model

    def on_model(self, value: bool, model: Any, trains: bool) -> None:
        self.after_build(value, model, "steps")

    def shows(self, value: bool, seen: Seen) -> bool:
        filters = [one for model in seen.models for one in model.parameters() if one.dim() == 4]
        return bool(filters) and all(weight.stride(1) == 1 for weight in filters)

    def trials(self, situation: Situation) -> Sequence[bool]:
        return [True] if situation.profile.has_images else []

    def lines(self, value: bool, shape: str | None) -> Lines:
        return Lines(after_build=(LINE.format("model"),))

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return [OnModel(model, LINE) for model in sites.models if model.has_images]


SETTING = ChannelsLast()
