"""A workload at one value of its sweep, and what is known of it before it is measured."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from corewise.records.cells import Cell
from corewise.records.rounds import SideRecord
from corewise.records.sites import LoaderSite, Sites
from corewise.records.steps import Steps

USUAL_MARGIN = 0.05


@dataclass(frozen=True)
class Profile:
    """What one build of a workload showed, under one interpreter."""

    shape: str | None = None
    """What kind of work it is, as in `modes.SHAPES`; None if the build failed."""
    failure: str = ""
    has_model: bool = False
    has_images: bool = False
    preload: list[str] = field(default_factory=list)
    startup_s: float = 0.0
    step_s: float = 0.0
    memory_mb: float = 0.0
    imports: list[str] = field(default_factory=list)
    """The libraries' modules that a fork server may load for it, in order."""
    import_s: float = 0.0
    """The part of its start-up that those took."""
    forks_without_imports: bool = False
    """A fork would still spare it Python's start, and the imports of our own worker."""
    steps: Steps | None = None
    """Those that the survey of a command found."""
    survey_s: float = 0.0
    """How long the survey of a command ran."""
    sites: Sites | None = None
    """Where that survey saw that it can be changed; None if it is not Python."""
    dataset: LoaderSite | None = None
    """What a function's dataset would mean for loader workers."""

    @property
    def loader(self) -> LoaderSite | None:
        return self.sites.loaders[0] if self.sites and self.sites.loaders else self.dataset

    @property
    def shared_imports(self) -> list[str]:
        """What a forkserver loads once, for all the processes of a side."""
        return list(dict.fromkeys([*self.preload, *self.imports]))

    @property
    def trains(self) -> bool:
        return self.sites.trains if self.sites else self.shape == "training"


@dataclass(frozen=True)
class Installation:
    """An interpreter's version, and those of its packages."""

    version: str
    distributions: dict[str, str]


@dataclass(frozen=True)
class Survey:
    """A profile, with the user's files and the libraries' versions that the timings depend on."""

    profile: Profile
    files: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)
    inspected: SideRecord | None = None
    """If its run was an inspection as well."""


@dataclass(frozen=True)
class Interpreter:
    executable: str
    fingerprint: str
    """A hash of its version, the libraries that the workload uses and the workload's files."""
    profile: Profile
    packages: dict[str, dict[str, str]] = field(default_factory=dict)
    """By `setting=value`, the version of each package that this needs; empty if it is missing."""

    def packages_for(self, settings: dict[str, Any]) -> dict[str, str]:
        needed = (self.packages.get(f"{name}={value}", {}) for name, value in settings.items())
        return {name: version for one in needed for name, version in one.items()}

    def lacks(self, settings: dict[str, Any]) -> list[str]:
        return [name for name, version in self.packages_for(settings).items() if not version]


@dataclass(frozen=True)
class Goal:
    tune: bool = False
    goal: str = "throughput"
    budget_s: float = 300.0
    max_memory_mb: float | None = None
    max_latency_p95_s: float | None = None
    allow: list[str] = field(default_factory=list)
    max_error: float | None = None
    max_score_drop: float = 0.01
    diffs: list[str] = field(default_factory=list)
    """The config's `try`."""


@dataclass(frozen=True)
class Work:
    """A workload at one value of its sweep: all of its cells share a baseline."""

    name: str
    params: str
    use: str | None
    command: str | None
    interpreters: dict[str, Interpreter]
    """By `python` as configured ("" if absent); the first is the baseline's."""
    today: Cell
    goal: Goal = field(default_factory=Goal)
    swept: list[str] = field(default_factory=list)
    rounds: int = 5
    """With `auto_rounds`, those up to the first look."""
    seconds: float = 0.5
    timeout: float = 300.0
    steps: int | None = None
    stop_after: float | None = None
    progress: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    """The thread-related variables of the user's shell and `env`."""
    machine: str = ""
    """The machine that made the plan; a cluster node records its own."""
    folder: str = ""
    env: dict[str, str | None] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    """Those in its command, its `params` and its settings, by the names that stand for them."""
    files: dict[str, str] = field(default_factory=dict)
    """The hash of each file that the fingerprints cover."""
    private: bool = False
    """Whether what its runs write is thrown away."""
    network: bool = True
    """Whether they may connect to anything but their own processes."""
    auto_rounds: bool = False
    margin: float | None = None
    """As configured."""
    heap: str = "shared"
    fresh: bool = False
    """Whether every side is a new interpreter, and none is forked from a fork server."""
    finds_steps: bool = False
    """`stop_after: auto`, which leaves `stop_after` itself None."""
    inspects: bool = False
    only_inspects: bool = False
    """`inspect: only`: it has no matrix."""
    edits_code: bool = False
    """Its matrix changes a script's code, so its lines must be found even if its steps need not."""
    proves: bool = False
    """Its comparison is of the whole job, and of its results."""
    is_compared: bool = False
    """It has `against`, or another work has it there."""
    against: Work | None = None
    unlike_steps: str = ""
    """Why the two are timed over whole runs, though they have steps."""
    package_changes: dict[str, list[str]] = field(default_factory=dict)
    """The versions there and here, of the packages that differ."""

    @property
    def sweep_value(self) -> dict[str, Any]:
        params = json.loads(self.params)
        return {name: params[name] for name in self.swept}

    @property
    def has_margin(self) -> bool:
        """Whether the final rounds go on until their interval is narrow."""
        return self.auto_rounds or self.margin is not None

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.params

    @property
    def python(self) -> str:
        return next(iter(self.interpreters))

    @property
    def profile(self) -> Profile:
        return self.interpreters[self.python].profile

    @property
    def serial(self) -> Cell:
        return Cell(self.python, "serial", 1)

    @property
    def default(self) -> Cell:
        return Cell(self.python, "default", 0)
