"""Fewer bits: autocast to bfloat16, or weights quantised to int8."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.changes.base import Loaded, Setting, Situation
from corewise.records.errors import SkipError
from corewise.records.fix import Lines

AUTOCAST = 'torch.autocast("cpu", dtype=torch.bfloat16)'
QUANTISE = "torch.ao.quantization.quantize_dynamic(model, dtype=torch.qint8, inplace=True)"


class Precision(Setting):
    about = "Autocast, or dynamic quantisation for inference. It needs `allow`."
    values = ("float32", "bfloat16", "int8")
    default = "float32"
    rank = 35
    changes_results = True
    may_raise = True

    def check_model(self, value: str, model: Any, shape: str) -> None:
        self.require_module(model)
        if (value, shape) == ("int8", "training"):
            raise SkipError("int8 weights cannot be trained; try bfloat16")

    def holds(self, value: str, loaded: Loaded) -> bool:
        if value == "int8" and not _is_quantised(loaded.model):
            raise SkipError(
                "int8 applies to Linear and recurrent layers, and this model contains none"
            )
        return True

    def trials(self, situation: Situation) -> Sequence[str]:
        found = []
        if situation.profile.has_model and not situation.profile.trains:
            found.append("int8")
        if situation.profile.has_model and situation.machine.fast_bfloat16:
            found.append("bfloat16")
        return found

    def phrase(self, value: str) -> str:
        return value

    def lines(self, value: str, shape: str | None) -> Lines:
        if value == "bfloat16":
            # Most losses, and NumPy, need float32.
            return Lines(around_forward=(AUTOCAST,), on_outputs="{}.float()")
        return Lines(after_build=(QUANTISE,))


def _is_quantised(model: Any) -> bool:
    return any("quantized" in type(layer).__module__ for layer in model.modules())


SETTING = Precision()
