"""Inference in ONNX Runtime or OpenVINO, from an export of the model. `runtimes/` does the work."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from corewise.changes.base import Bet, Loaded, Odds, Setting, Situation, Start
from corewise.changes.inference_mode import SETTING as INFERENCE_MODE
from corewise.changes.precision import SETTING as PRECISION
from corewise.records.cells import Layout
from corewise.records.edits import Helper
from corewise.records.errors import SkipError
from corewise.records.exports import ExportUse
from corewise.records.fix import Lines
from corewise.runtimes.ambient import exports_of
from corewise.runtimes.engines import ENGINES, packages_for

HELPER = Helper("exported_model", "corewise.runtimes.takeover", "run_with")
# The first whose exporter tells which sizes its graph is right for.
OLDEST_TORCH = "2.6"
# With more of its calls left to torch, a timing says little about the runtime.
MOST_LEFT_SHARE = 0.5
FOR_INFERENCE = "a runtime is for inference, and this trains"
ALONE = {
    "onnxruntime": """import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = {threads}
session = onnxruntime.InferenceSession({path!r}, options)
outputs = session.run(None, inputs)""",
    "openvino": """import sys

sys.modules["openvino_telemetry"] = None
import openvino

options = {{"INFERENCE_NUM_THREADS": {threads}, "INFERENCE_PRECISION_HINT": "{hint}"}}
model = openvino.Core().compile_model({path!r}, "CPU", options)
outputs = model(inputs).to_tuple()""",
}


class Runtime(Setting):
    """In a layout, its value has the precision after a space, which it then puts into force."""

    about = "What runs the model's inference."
    values = ("torch", *ENGINES)
    default = "torch"
    rank = 95  # it exports the final model
    may_raise = True
    replaces_kernels = True

    def arrange(self, value: str, layout: Layout) -> Layout:
        settings = dict(layout.settings)
        if precision := settings.pop(PRECISION.name, None):
            settings[self.name] = f"{value} {precision}"
        return replace(layout, settings=settings)

    def packages(self, value: str) -> Sequence[str]:
        return packages_for(*value.split())

    def require(self, value: str, start: Start) -> None:
        if start.shape == "training" or (start.sites and start.sites.trains):
            raise SkipError(FOR_INFERENCE)
        if value == "onnxruntime bfloat16":
            raise SkipError("ONNX Runtime has no bfloat16 for CPUs; try `runtime: openvino`")

    def check_model(self, value: str, model: Any, shape: str) -> None:
        self.require_module(model)
        if self.torch().__version__ < OLDEST_TORCH:
            raise SkipError(f"a runtime needs torch {OLDEST_TORCH} or newer")
        if missing := [one for one in self.packages(value) if not importlib.util.find_spec(one)]:
            raise SkipError(f"this Python lacks packages: `pip install {' '.join(missing)}`")
        if exports_of([model]):
            raise SkipError("it runs its model in a runtime already")

    def holds(self, value: str, loaded: Loaded) -> bool:
        uses = [ExportUse(**use) for use in exports_of([loaded.model])]
        for use in uses:
            if not use.file:
                raise SkipError(f"{use.model} stays in torch: {use.refusal}")
            if sum(use.left_to_torch.values()) > MOST_LEFT_SHARE * use.calls:
                reason = max(use.left_to_torch, key=use.left_to_torch.__getitem__)
                raise SkipError(f"most calls of {use.part} went to torch: {reason}")
            if use.precision != [*value.split(), PRECISION.default][1]:
                raise SkipError(f"on this CPU, {use.runtime} computes in {use.precision} instead")
        return bool(uses)

    def trials(self, situation: Situation) -> Sequence[str]:
        profile = situation.profile
        return list(ENGINES) if profile.has_model and not profile.trains else []

    def companions(self, situation: Situation) -> dict[str, Any]:
        return {INFERENCE_MODE.name: True} if INFERENCE_MODE.trials(situation) else {}

    def bet(self, situation: Situation) -> Bet | None:
        """A script's trials are few, and an export takes as long as several."""
        values, is_script = self.trials(situation), situation.profile.sites is not None
        return Bet(values[0], Odds.LONG if is_script else Odds.LIKELY) if values else None

    def phrase(self, value: str) -> str:
        return {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}[value]

    def lines(self, value: str, shape: str | None) -> Lines:
        arguments = ", ".join(f'"{word}"' for word in value.split())
        return Lines(after_build=(f"{HELPER.function}(model, {arguments})",), helpers=(HELPER,))


def lines_for_file(use: ExportUse, path: str) -> str:
    """Python that runs an export by itself."""
    hint = "bf16" if use.precision == "bfloat16" else "f32"
    inputs = [f'#   "input_{at}": {about}' for at, about in enumerate(use.inputs)]
    code = ALONE[use.runtime].format(path=path, threads=use.threads, hint=hint)
    return "\n".join(["# `inputs` is a dict of NumPy arrays, such as:", *inputs, code])


SETTING = Runtime()
