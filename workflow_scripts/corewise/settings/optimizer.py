"""How torch's optimizer goes through the weights. On a CPU its default is a loop in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.settings.base import Loaded, Setting, Situation, Start

WAYS = ("foreach", "fused")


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
        if start.shape != "training":
            raise SkipError(f'optimizer={value} is for training; return an "optimizer" to try it')

    def on_optimizer(self, value: str, optimizer: Any) -> None:
        groups = getattr(optimizer, "param_groups", [{}])
        if not all(value in group for group in groups):
            raise SkipError(f"{type(optimizer).__name__} has no `{value}` option in this torch")
        for group in groups:
            group.update(_options(value))
        self.changed.append(optimizer)
        self._check_first_step(value, optimizer)

    def hint(self, error: Exception) -> str | None:
        if "fused" in str(error):
            return "on a CPU, `fused` needs torch 2.4 or newer, real weights and dense gradients"
        return None

    def holds(self, value: str, loaded: Loaded) -> bool:
        return all(group[value] for one in self.changed for group in one.param_groups)

    def trials(self, situation: Situation) -> Sequence[str]:
        return ["fused", "foreach"] if situation.profile.shape == "training" else []

    def lines(self, value: str, shape: str | None) -> Lines:
        arguments = ", ".join(f"{name}={is_on}" for name, is_on in _options(value).items())
        return Lines(
            after_optimizer=(
                "# (and after any load_state_dict)",
                "for group in optimizer.param_groups:",
                f"    group.update({arguments})",
            )
        )

    def tip_for_optimizer(self, options: Mapping[str, bool]) -> str | None:
        quickest = next((way for way in WAYS[::-1] if way in options), None)
        if quickest is None or options[quickest]:
            return None
        return f"Make it with `{quickest}=True`, which gives the same results."

    def _check_first_step(self, value: str, optimizer: Any) -> None:
        """An optimizer of the user's own may keep the option and never read it."""
        step = optimizer.step

        def checked_step() -> None:
            optimizer.step = step
            if not any(name.startswith(f"_{value}_") for name in _calls(self.torch(), step)):
                raise SkipError(f"{type(optimizer).__name__} ignores its `{value}` option")

        optimizer.step = checked_step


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
