"""Images in the order that the CPU's convolutions prefer.

In a script only the model's input is reordered. Reordered weights would reach code that was never
seen: `parameters_to_vector` and safetensors raise on them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.changes.base import Bet, Odds, Setting, Situation, Start, has_images
from corewise.records.edits import Edit, FirstOf, Flag, OnCall
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import ModelSite, Site, Sites

LINE = "{}.to(memory_format=torch.channels_last)"
# Code further on may `view` the output, which fails in the other order.
BACK = "{}.contiguous()"


class ChannelsLast(Setting):
    about = "Keep images in NHWC order."
    values = "flag"
    default = False
    rank = 10
    flags = ("channels_last",)
    tunes_kernels = True
    may_raise = True
    relieves = ("allocator",)  # it spares the copies into that order
    redraws = ("layout",)  # dropout fills its mask in the order of memory

    def check_model(self, value: bool, model: Any, shape: str) -> None:
        self.require_module(model)
        if not has_images(model):
            raise SkipError("channels_last applies to 2-D convolutions, and this model has none")

    def trials(self, situation: Situation) -> Sequence[bool]:
        profile = situation.profile
        return (
            [True] if (_with_images(profile.sites) if profile.sites else profile.has_images) else []
        )

    def bet(self, situation: Situation) -> Bet | None:
        return Bet(True, Odds.LIKELY) if self.trials(situation) else None

    def phrase(self, value: bool) -> str:
        return "images in channels_last order"

    def lines(self, value: bool, shape: str | None) -> Lines:
        """The inputs can stay as they are: a convolution follows the order of its weights."""
        return Lines(after_build=(LINE.format("model"),))

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        if flag := sites.flags.get(self.name):
            return [Flag(flag)]
        for model in _with_images(sites):
            if model.returns == "nested images":
                raise SkipError(f"channels_last would reach all that reads {model.name}'s outputs")
        return [_edit(model, call) for model in _with_images(sites) for call in model.calls]


def _with_images(sites: Sites) -> list[ModelSite]:
    return [model for model in sites.models if model.has_images and model.images is not None]


def _edit(model: ModelSite, call: Site) -> Edit:
    if model.images is None or not call.is_direct:
        return FirstOf()
    return OnCall(call, model.names, model.images, LINE, BACK if model.returns else "{}")


SETTING = ChannelsLast()
