"""The lines of a script at which it can be changed, as its survey saw them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Site:
    """The user's innermost line on the way to a call. Its file is named as a `Frame`'s is."""

    file: str
    line: int
    is_direct: bool = True
    """If not, a library made the call."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class ModelSite:
    """An outermost module with weights."""

    name: str
    made: list[Site] = field(default_factory=list)
    """The lines that led to its making, the innermost first."""
    cast: Site | None = None
    calls: list[Site] = field(default_factory=list)
    dtype: str = "float32"
    has_images: bool = False
    keeps_graph: bool = False


@dataclass(frozen=True)
class OptimizerSite:
    name: str
    made: Site | None = None
    options: dict[str, bool] = field(default_factory=dict)
    """Whether each of those that it has is set."""


@dataclass(frozen=True)
class LoaderSite:
    """The loaders that one line makes."""

    name: str
    made: Site | None = None
    dataset: str = ""
    batches: int = 0
    """At least."""
    workers: int = 0
    worker_options: list[str] = field(default_factory=list)
    """The arguments that it was given, of those that only workers use."""
    is_iterable: bool = False
    may_shard: bool = False
    is_restarted: bool = False
    """One and the same loader was gone through twice."""
    changes_between_epochs: bool = False
    changes_as_read: bool = False
    reads: list[str] = field(default_factory=list)
    """The global variables that its dataset's methods use."""
    changed_at: Site | None = None
    """A line that would change its dataset later on, going by the source."""


@dataclass(frozen=True)
class Sites:
    main: str = ""
    """The file that Python ran, if it is the user's."""
    has_main_guard: bool = False
    starts_by_fork: bool = True
    threads: int = 0
    """torch's."""
    sets_threads: bool = False
    """By a call or a variable of its own, which those in the shell do not overrule."""
    models: list[ModelSite] = field(default_factory=list)
    optimizers: list[OptimizerSite] = field(default_factory=list)
    loaders: list[LoaderSite] = field(default_factory=list)
    """The one that gave most batches comes first."""
    calls: dict[str, list[Site]] = field(default_factory=dict)
    """By the function's name, where some that set or do something needless were called."""
    has_backward: bool = False
    files: list[str] = field(default_factory=list)
    mentions: dict[str, Site] = field(default_factory=dict)
    """Where the source has `gradients`, `validation` or a `checkpoint`, whether it ran or not."""

    @property
    def trains(self) -> bool:
        return self.has_backward or bool(self.optimizers)

    @classmethod
    def from_stored(cls, data: dict[str, Any]) -> Sites:
        found = _with_sites(data)
        kinds = {"models": ModelSite, "optimizers": OptimizerSite, "loaders": LoaderSite}
        nested = {name: [kind(**one) for one in found[name]] for name, kind in kinds.items()}
        return cls(**{**found, **nested})


def _with_sites(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_sites(part) for part in value]
    if isinstance(value, dict):
        if "is_direct" in value:
            return Site(**value)
        return {name: _with_sites(part) for name, part in value.items()}
    return value
