"""Images in the order that the CPU's convolutions prefer.

In a script only the model's input is reordered. Reordered weights would reach code that was never
seen: `parameters_to_vector` and safetensors raise on them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from corewise.records.edits import Edit, FirstOf, OnCall
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.modes import SHAPES
from corewise.records.sites import ModelSite, Site, Sites
from corewise.changes.base import Seen, Setting, Situation, Start, has_images, is_images

LINE = "{}.to(memory_format=torch.channels_last)"
# Code further on may `view` the output, which fails in the other order.
BACK = "{}.contiguous()"


class ChannelsLast(Setting):
    about = "Keep images in NHWC order."
    values = "flag"
    default = False
    rank = 10
    tunes_kernels = True
    may_raise = True
    relieves = ("allocator",)  # it spares the copies into that order
    pays_with_others = True
    redraws = ("layout",)  # dropout fills its mask in the order of memory

    def __init__(self) -> None:
        self.is_here: Callable[[], bool] = lambda: True

    def require(self, value: bool, start: Start) -> None:
        for model in start.sites.models if start.sites else ():
            if model.has_images and model.returns == "nested images":
                raise SkipError(f"channels_last would reach all that reads {model.name}'s outputs")

    def only_at(self, sites: Sites) -> Sequence[Site]:
        return [call for model in _with_images(sites) for call in model.calls]

    def confine(self, is_here: Callable[[], bool]) -> None:
        self.is_here = is_here

    def after_build(self, value: bool, model: Any, shape: str) -> Any:
        self.on_model(value, model, shape == "training")
        # The inputs can stay as they are: a convolution follows the order of its weights.
        model.to(memory_format=self.torch().channels_last)
        return model

    def on_model(self, value: bool, model: Any, trains: bool) -> None:
        self.require_module(model)
        if not has_images(model):
            raise SkipError("channels_last applies to 2-D convolutions, and this model has none")

    def on_input(self, value: bool, tensor: Any) -> Any:
        if is_images(tensor) and self.is_here():
            return tensor.to(memory_format=self.torch().channels_last)
        return tensor

    def on_output(self, value: bool, output: Any) -> Any:
        return output.contiguous() if is_images(output) and self.is_here() else output

    def is_around(self, value: bool, inputs: Sequence[Any] = ()) -> bool:
        return any(is_images(one) and one.stride(1) == 1 for one in inputs)

    def shows(self, value: bool, seen: Seen) -> bool:
        return self.name in seen.contexts

    def trials(self, situation: Situation) -> Sequence[bool]:
        profile = situation.profile
        return (
            [True] if (_with_images(profile.sites) if profile.sites else profile.has_images) else []
        )

    def lines(self, value: bool, shape: str | None) -> Lines:
        if shape in SHAPES:
            return Lines(after_build=(LINE.format("model"),))
        return Lines(at_call=(f"output = model({LINE.format('images')})",))

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return [_edit(model, call) for model in _with_images(sites) for call in model.calls]


def _with_images(sites: Sites) -> list[ModelSite]:
    return [model for model in sites.models if model.has_images and model.images is not None]


def _edit(model: ModelSite, call: Site) -> Edit:
    if model.images is None or not call.is_direct:
        return FirstOf()
    return OnCall(call, model.names, model.images, LINE, BACK if model.returns else "{}")


SETTING = ChannelsLast()
