"""What a setting is. A new one overrides what it needs, and the rest of corewise asks it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from corewise.records.cells import Layout
from corewise.records.edits import AddHelper, Around, AtTop, Edit, FirstOf, OnModel
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.machine import Machine
from corewise.records.modes import SHAPES, Mode
from corewise.records.rounds import ReadBack
from corewise.records.sites import Sites
from corewise.records.work import Profile, Work


@dataclass(frozen=True)
class StartCost:
    """The seconds that a setting adds to its first round, and to those that find its cache."""

    cold_s: float = 0.0
    warm_s: float = 0.0


@dataclass(frozen=True)
class Start:
    """What is known before a side starts."""

    layout: Layout
    machine: Machine
    shape: str | None
    variables: Mapping[str, str]
    """The user's own, of those that are recorded."""
    sites: Sites | None = None
    folder: str = ""

    @classmethod
    def of(cls, layout: Layout, machine: Machine, work: Work) -> Start:
        return cls(
            layout, machine, work.profile.shape, work.variables, work.profile.sites, work.folder
        )

    @property
    def may_train(self) -> bool:
        """A script may, unless its survey and its source show no sign of it."""
        if self.shape in SHAPES:
            return self.shape == "training"
        return self.sites is None or self.sites.trains or "gradients" in self.sites.mentions


@dataclass(frozen=True)
class Loaded:
    """What a warm worker finds in its own process."""

    pools: Sequence[str]
    model: Any


@dataclass(frozen=True)
class Situation:
    """What the search knows of the work."""

    profile: Profile
    machine: Machine
    may_have_pools: bool
    may_use_torch: bool
    causes: Sequence[str]
    shares: Mapping[str, float] = field(default_factory=dict)
    """Of a step's time, by phase."""
    has_faults: bool = False
    """Whether it takes page faults all the time."""
    epochs: float = 1


class Odds(Enum):
    SURE = auto()
    """It cannot lose, so it is in every trial."""
    LIKELY = auto()
    """It is in the first trial, and one more goes without it."""
    LONG = auto()
    """It gets a trial of its own if there is time."""


class Bet(NamedTuple):
    value: Any
    odds: Odds


class Setting:
    """A method that takes a value is called only with one that is not the default.

    Any of them may raise `SkipError`, with the reason and the way to get what is missing.
    """

    about: str
    """One sentence, for the schema."""
    values: Literal["count", "flag", "seconds", "variables", "arguments", "files"] | tuple[str, ...]
    default: Any
    rank: int = 50
    """Settings are applied, pasted and tried from the lowest rank up."""
    from_outside = False
    """It is set before Python starts, and so reaches any command. The others are edits."""
    reaches_scripts = True
    not_for_functions = ""
    """Why it has nothing to change in a function, if so."""
    needs_code = True
    """To take it over, the user must do more than set variables."""
    own_variables: tuple[str, ...] = ()
    """If the user has set one of these, it is recorded with the results."""
    changes_results = False
    may_raise = False
    """Some models, CPUs and builds of torch cannot take it, and show that only by raising."""
    start_cost = StartCost()
    replaces_kernels = False
    """The model then runs outside torch."""
    tunes_kernels = False
    """It gains mostly through torch's own kernels, so it is not tried where those are replaced."""
    is_other_work = False
    """It is measured and shown, and never recommended."""
    relieves: tuple[str, ...] = ()
    """The causes that move its trials to the front."""
    flags: tuple[str, ...] = ()
    """The names under which a script may have an option of its own for it."""
    restructures = False
    """It gives a script other loops, so that they cannot be cut at the same places."""
    redraws: tuple[str, ...] = ()
    """The random draws that come out otherwise with it: see `Rehearsal.draws`."""
    hides_draws = False
    """No seed makes those the same, so where there are any, results cannot be compared."""

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    # In the plan.

    def bears_on(self, name: str, mode: Mode) -> bool:
        """If not, it is dropped from that mode's cells."""
        return True

    def arrange(self, value: Any, layout: Layout) -> Layout:
        return layout

    def packages(self, value: Any) -> Sequence[str]:
        """Those that the interpreter needs for it. Their versions go into a round's hash."""
        return ()

    # In the supervisor.

    def require(self, value: Any, start: Start) -> None:
        """Refuse what cannot work, before anything starts."""

    def variables(self, value: Any, start: Start) -> dict[str, str | None]:
        """What to set, or with None to unset. The measured side and the advice both get these."""
        return {}

    def late_variables(self, value: Any) -> Mapping[str, str]:
        """Its variables, if a fork can make up for them. It then shares a fork server."""
        return {}

    def check_run(self, value: Any, seen: ReadBack, libraries: Sequence[str]) -> None:
        """Refuse what a run has shown to be out of reach. A brief one shows no `libraries`."""

    # In a function's worker, which runs its `lines`.

    def watch_torch(self, value: Any) -> None:
        """Once torch is imported, for what `holds` must know."""

    def arguments(self, value: Any, function: Callable[..., Any]) -> dict[str, Any]:
        """To lay over those that a workload's function is called with."""
        return {}

    def on_task(self, value: Any, task: Any, arguments: dict[str, Any]) -> None:
        """Changes what that function returned for these arguments."""

    def check_model(self, value: Any, model: Any, shape: str) -> None:
        """Refuse one that its lines do not fit."""

    def check_optimizer(self, value: Any, optimizer: Any) -> None:
        """The same, before its first step. Its `step` is ours to replace."""

    def hint(self, error: Exception) -> str | None:
        """With `may_raise`: what would mend this error."""
        return None

    def holds(self, value: Any, loaded: Loaded) -> bool:
        """Asked of every worker once it is warm. False fails the cell."""
        return True

    # In a script's survey.

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        """`note` adds the user's line that is being run to `Sites.calls`, under a name."""

    # In the search.

    def trials(self, situation: Situation) -> Sequence[Any]:
        """The values that are worth a trial, the best bet first."""
        return ()

    def companions(self, situation: Situation) -> dict[str, Any]:
        """The settings without which it cannot take hold."""
        return {}

    def bet(self, situation: Situation) -> Bet | None:
        """The value to start from, and how likely it is to pay. A script tries no other."""
        values = self.trials(situation)
        is_remedy = any(cause in self.relieves for cause in situation.causes)
        return Bet(values[0], Odds.LIKELY if is_remedy else Odds.LONG) if values else None

    def suits(self, value: Any, layout: Layout, situation: Situation) -> bool:
        """Whether it can pay there. The layout has all the settings of the mix."""
        return True

    # In the advice.

    def phrase(self, value: Any) -> str | None:
        """What a sentence calls it, where `name=value` would be jargon."""
        return None

    def remark(self, sites: Sites) -> str:
        """What it costs a script, beyond time."""
        return ""

    def lines(self, value: Any, shape: str | None) -> Lines:
        """The change as Python. A function is measured with these, and its user pastes them."""
        return Lines()

    def edits(self, value: Any, start: Start, sites: Sites) -> Sequence[Edit]:
        """Its `lines`, each at its place in a script. With none, it has no place there.

        Override it only where a script is better served by a change to its own code.
        """
        lines = self.lines(value, start.shape)
        helper = next(iter(lines.helpers), None)
        found: list[Edit] = [AtTop(lines.before_build)] if lines.before_build else []
        for line in lines.after_build:
            found += [OnModel(model, line, helper) for model in sites.models]
        for context in lines.around_forward:
            found += _around_calls(sites, context, lines.on_outputs)
        return [*found, AddHelper(helper)] if helper and found else found

    # For the methods above.

    def torch(self) -> Any:
        if "torch" not in sys.modules:
            raise SkipError(f"{self.name} is a torch setting, and this workload does not use torch")
        return sys.modules["torch"]

    def require_module(self, model: Any) -> None:
        if not isinstance(model, self.torch().nn.Module):
            raise SkipError(
                f'{self.name} needs a torch module; return one as "model" from the workload'
            )


def has_images(model: Any) -> bool:
    """Whether it has 2-D convolutions."""
    return any(weight.dim() == 4 for weight in getattr(model, "parameters", list)())


def is_images(value: Any) -> bool:
    """Whether it is a tensor of samples, channels, height and width."""
    is_tensor = "torch" in sys.modules and sys.modules["torch"].is_tensor(value)
    return bool(is_tensor and value.dim() == 4 and not value.is_nested)


def _around_calls(sites: Sites, context: str, on_floats: str) -> list[Edit]:
    """A library that trains would take its backward pass inside the block as well."""
    calls = {call: model for model in sites.models for call in model.calls}
    return [
        Around(call, context, on_floats, model) if call.is_direct or not sites.trains else FirstOf()
        for call, model in calls.items()
    ]


def as_variable(name: str, value: str, why: str) -> list[Edit]:
    """For one that torch reads as it loads."""
    line = f'os.environ["{name}"] = "{value}"  # {why}; set before torch is imported'
    return [AtTop((line,), imports=("os",), is_before_imports=True)]
