"""How torch's optimizer goes through the weights. On a CPU its default is a loop in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from corewise.changes.base import Bet, Loaded, Odds, Setting, Situation, Start
from corewise.records.edits import TRAINER_OPTIONS, Edit, FirstOf, SetKeywords
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import OptimizerSite, Sites

WAYS = ("foreach", "fused")
# Of a step. Under this, the line would gain nothing that could be measured.
LEAST_SHARE = 0.02


class Optimizer(Setting):
    about = "How the optimizer updates the weights: one by one, in lists, or in one fused kernel."
    values = ("default", *WAYS)
    default = "default"
    rank = 15
    relieves = ("costly_optimizer",)
    may_raise = True

    def __init__(self) -> None:
        self.changed: list[Any] = []

    def require(self, value: str, start: Start) -> None:
        if start.sites and not start.sites.optimizers:
            raise SkipError(f"optimizer={value} is for training, and no torch optimizer stepped")
        if not start.may_train:
            raise SkipError(f'optimizer={value} is for training; return an "optimizer" to try it')

    def check_optimizer(self, value: str, optimizer: Any) -> None:
        groups = getattr(optimizer, "param_groups", [{}])
        if not all(value in group for group in groups):
            raise SkipError(f"{type(optimizer).__name__} has no `{value}` option in this torch")
        if value not in usable_options(optimizer):
            raise SkipError(
                "with momentum, a fused SGD raises when a weight gets its first gradient later "
                "than the rest, and some have none yet"
            )
        self.changed.append(optimizer)
        self._watch_first_step(value, optimizer)

    def hint(self, error: Exception) -> str | None:
        if "fused" in str(error):
            return "on a CPU, `fused` needs torch 2.4 or newer, real weights and dense gradients"
        return None

    def holds(self, value: str, loaded: Loaded) -> bool:
        return all(group[value] for one in self.changed for group in one.param_groups)

    def trials(self, situation: Situation) -> Sequence[str]:
        if sites := situation.profile.sites:  # a script's trials are dear, so only the quickest
            return sorted({way for one in sites.optimizers if (way := _quicker_way(one.options))})
        return ["fused", "foreach"] if situation.profile.shape == "training" else []

    def bet(self, situation: Situation) -> Bet | None:
        ways = self.trials(situation)
        is_costly = situation.shares.get("optimizer", 0) >= LEAST_SHARE
        odds = Odds.SURE if "fused" in ways else Odds.LIKELY  # on a CPU, `foreach` is a loop too
        return Bet(ways[-1], odds) if ways and is_costly else None

    def phrase(self, value: str) -> str:
        return f"a {value} optimizer"

    def lines(self, value: str, shape: str | None) -> Lines:
        arguments = ", ".join(f"{name}={is_on}" for name, is_on in _options(value).items())
        return Lines(
            after_optimizer=(
                "# (and after any load_state_dict)",
                "for group in optimizer.param_groups:",
                f"    group.update({arguments})",
            )
        )

    def edits(self, value: str, start: Start, sites: Sites) -> Sequence[Edit]:
        return [_edit(value, one) for one in sites.optimizers if one.options.get(value) is False]

    def _watch_first_step(self, value: str, optimizer: Any) -> None:
        """An optimizer of the user's own may keep the option and never read it."""
        step = optimizer.step

        def checked_step() -> None:
            optimizer.step = step
            if not any(name.startswith(f"_{value}_") for name in _calls(self.torch(), step)):
                raise SkipError(f"{type(optimizer).__name__} ignores its `{value}` option")

        optimizer.step = checked_step


def tip_for(options: Mapping[str, bool]) -> str | None:
    """A sentence for an optimizer that is slow, and has these options set or not."""
    way = _quicker_way(options)
    return f"Make it with `{way}=True`, which gives the same results." if way else None


def usable_options(optimizer: Any) -> dict[str, bool]:
    """Whether each of its flags is set, but for one that could make it raise later on."""
    groups = optimizer.param_groups
    first: dict[str, Any] = next(iter(groups), {})
    options = {name: bool(on) for name, on in first.items() if on is None or isinstance(on, bool)}
    weights = [weight for group in groups if group.get("momentum") for weight in group["params"]]
    has_begun = any(weight.grad is not None for weight in weights)
    is_idle = (one.grad is None if has_begun else not one.requires_grad for one in weights)
    if any(is_idle) and not options.get("fused"):
        options.pop("fused", None)
    return options


def _quicker_way(options: Mapping[str, bool]) -> str | None:
    quickest = next((way for way in WAYS[::-1] if way in options), None)
    return None if quickest is None or options[quickest] else quickest


def _edit(way: str, optimizer: OptimizerSite) -> Edit:
    if optimizer.made and optimizer.made.is_direct:
        others: dict[str, str | None] = {name: None for name in WAYS if optimizer.options.get(name)}
        return SetKeywords(optimizer.made, optimizer.name, {**others, way: "True"})
    if (optimizer.name, way) == ("AdamW", "fused"):
        return SetKeywords(None, TRAINER_OPTIONS, {"optim": '"adamw_torch_fused"'})
    return FirstOf()


def _options(way: str) -> dict[str, bool]:
    """torch takes at most one of them."""
    return {name: name == way for name in WAYS}


def _calls(torch: Any, action: Callable[[], Any]) -> set[str]:
    """The names of the torch functions that `action` calls."""
    names = set()

    class Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            names.add(getattr(function, "__name__", ""))
            return function(*args, **(kwargs or {}))

    with Recorder():
        action()
    return names


SETTING = Optimizer()
