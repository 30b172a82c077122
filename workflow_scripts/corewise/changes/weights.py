"""float32 for a model in another dtype, which most CPUs can only emulate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.changes.base import Setting, Situation, Start
from corewise.records.edits import Edit, FirstOf, OnModel, ToFloat32
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import Sites

CAST_INPUTS = (
    "as_float = lambda x: x.float() if torch.is_tensor(x) and x.is_floating_point() else x",
    "model.register_forward_pre_hook(lambda _, inputs: tuple(map(as_float, inputs)))",
)


class Weights(Setting):
    about = "The dtype of a model that is in float16, bfloat16 or float64."
    values = ("default", "float32")
    default = "default"
    rank = 1
    changes_results = True
    may_raise = True
    relieves = ("slow_dtype",)

    def check_model(self, value: str, model: Any, shape: str) -> None:
        self.require_module(model)
        if self._is_float32(model):
            raise SkipError("its weights are float32 already")

    def trials(self, situation: Situation) -> Sequence[str]:
        if sites := situation.profile.sites:
            is_other = any(model.dtype != "float32" for model in sites.models)
        else:
            is_other = situation.profile.has_model and self.relieves[0] in situation.causes
        return ["float32"] if is_other else []

    def phrase(self, value: str) -> str:
        return f"{value} weights"

    def lines(self, value: str, shape: str | None) -> Lines:
        return Lines(after_build=("model.float()", *CAST_INPUTS))

    def edits(self, value: str, start: Start, sites: Sites) -> Sequence[Edit]:
        models = [model for model in sites.models if model.dtype != "float32"]
        return [FirstOf((ToFloat32(model), OnModel(model, "model.float()"))) for model in models]

    def _is_float32(self, model: Any) -> bool:
        dtypes = {weight.dtype for weight in model.parameters() if weight.is_floating_point()}
        return dtypes <= {self.torch().float32}


SETTING = Weights()
