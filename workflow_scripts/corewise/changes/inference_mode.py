"""Forward passes that keep nothing for a backward pass."""

from __future__ import annotations

from collections.abc import Sequence

from corewise.changes.base import Bet, Odds, Setting, Situation, Start
from corewise.records.errors import SkipError
from corewise.records.fix import Lines

CONTEXT = "torch.inference_mode()"


class InferenceMode(Setting):
    about = "Run the model under torch.inference_mode."
    values = "flag"
    default = False
    rank = 8
    may_raise = True
    relieves = ("unused_gradients",)

    def require(self, value: bool, start: Start) -> None:
        sites = start.sites
        if start.shape == "training" or (sites and sites.trains):
            raise SkipError("inference_mode is for work that needs no gradients, and this trains")
        if sites and (line := sites.mentions.get("gradients")):
            raise SkipError(f"inference_mode is left out, since {line} may need gradients later")
        if start.shape in ("inputs", "dataset"):
            raise SkipError("a model with its inputs or its dataset runs in inference_mode anyway")

    def trials(self, situation: Situation) -> Sequence[bool]:
        if sites := situation.profile.sites:
            is_of_use = not sites.trains and any(model.keeps_graph for model in sites.models)
        else:
            is_of_use = situation.profile.shape == "steps" and self.relieves[0] in situation.causes
        return [True] if is_of_use else []

    def bet(self, situation: Situation) -> Bet | None:
        return Bet(True, Odds.LIKELY) if self.trials(situation) else None

    def lines(self, value: bool, shape: str | None) -> Lines:
        return Lines(around_forward=(CONTEXT,))


SETTING = InferenceMode()
