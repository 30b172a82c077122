"""torch.compile, with the weights frozen where a function only infers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.changes.base import Loaded, Setting, Situation, Start, StartCost
from corewise.records.cells import Layout
from corewise.records.edits import AtTop, Edit, Flag
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.modes import SHAPES
from corewise.records.sites import Sites

FREEZING = "TORCHINDUCTOR_FREEZING"
WRAP_TOP_FRAME = "torch._dynamo.config.wrap_top_frame = True  # or an nn.Sequential is not compiled"


class Compile(Setting):
    about = "Use torch.compile, with freezing for a function's inference. Needs a C++ compiler."
    values = "flag"
    default = False
    rank = 90  # the compiler must see the final model
    tunes_kernels = True
    flags = ("compile", "torchcompile", "torch_compile", "use_compile")
    own_variables = (FREEZING,)
    may_raise = True
    start_cost = StartCost(cold_s=30.0, warm_s=18.0)  # measured on 2 cores
    redraws = ("model",)  # it has a generator of its own
    hides_draws = True

    def variables(self, value: bool, start: Start) -> dict[str, str | None]:
        """A script may load other weights later, which a frozen graph would never see."""
        return {FREEZING: "1"} if start.shape in SHAPES and start.shape != "training" else {}

    def check_model(self, value: bool, model: Any, shape: str) -> None:
        self.require_module(model)
        if not hasattr(model, "compile"):
            raise SkipError("compile needs torch 2.2 or newer")

    def hint(self, error: Exception) -> str | None:
        if type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
            return "torch.compile needs a C++ compiler, such as g++"
        return None

    def holds(self, value: bool, loaded: Loaded) -> bool:
        if not self.torch()._dynamo.utils.counters["stats"]["unique_graphs"]:
            raise SkipError("torch.compile found no graph to compile in this model")
        return True

    def trials(self, situation: Situation) -> Sequence[bool]:
        return [True] if situation.profile.has_model else []

    def suits(self, value: bool, layout: Layout, situation: Situation) -> bool:
        return "int8" not in layout.settings.values()

    def lines(self, value: bool, shape: str | None) -> Lines:
        """A script or a step function holds its own reference, so that is compiled in place."""
        is_called_by_us = shape in SHAPES and shape != "steps"
        line = "model = torch.compile(model)" if is_called_by_us else "model.compile()"
        return Lines(after_build=(line,))

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        if flag := sites.flags.get(self.name):
            return [Flag(flag)]
        if any(model.is_compiled for model in sites.models):
            raise SkipError("the script compiles its model already")
        found: list[Edit] = [*super().edits(value, start, sites)]
        is_torchs_own = any(model.name == "Sequential" for model in sites.models)
        return (
            [*found, AtTop((WRAP_TOP_FRAME,), imports=("torch._dynamo",))]
            if is_torchs_own
            else found
        )


SETTING = Compile()
