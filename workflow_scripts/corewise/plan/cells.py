"""The records that a plan is made of. Timing jobs import this file, so it stays light."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from corewise.plan.modes import MODES
from corewise.plan.settings import that_matter

# Raise this when a change to worker/ or measure/ could change a timing: all is then measured again.
METHOD_VERSION = 3


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True, order=True)
class Cell:
    """One way to run a piece of work. With the work's name and params, it is a row's key."""

    python: str
    mode: str
    threads: int
    settings: str = "{}"

    @classmethod
    def of(cls, python: str, mode: str, threads: int = 0, /, **settings: Any) -> "Cell":
        """Equal ways to run make equal cells."""
        if MODES[mode].counts is None:
            threads = int(mode == "serial")
        return cls(python, mode, threads, canonical(that_matter(settings, mode)))

    @property
    def options(self) -> dict[str, Any]:
        return dict(json.loads(self.settings))

    def plus(self, /, **settings: Any) -> "Cell":
        return Cell.of(self.python, self.mode, self.threads, **{**self.options, **settings})


@dataclass(frozen=True)
class Profile:
    """What one build of a workload showed, under one interpreter."""

    shape: str | None = None
    """A key of `modes.SHAPES`; None if the build failed."""
    failure: str = ""
    has_model: bool = False
    has_images: bool = False
    preload: list[str] = field(default_factory=list)
    startup_s: float = 0.0
    step_s: float = 0.0
    memory_mb: float = 0.0


@dataclass(frozen=True)
class Interpreter:
    executable: str
    fingerprint: str
    """A hash of its version, the libraries that the workload uses and the workload's files."""
    profile: Profile


@dataclass(frozen=True)
class Goal:
    tune: bool = False
    goal: str = "throughput"
    budget_s: float = 300.0
    max_memory_mb: float | None = None
    max_latency_p95_s: float | None = None
    allow: list[str] = field(default_factory=list)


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
    files: dict[str, str] = field(default_factory=dict)
    """The hash of each file that the fingerprints cover."""
    writes: str = "real"
    """As configured."""
    private: bool = False
    """Whether its runs get a private view of the files: what `writes` came to on this machine."""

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
        return Cell.of(self.python, "serial")

    @property
    def default(self) -> Cell:
        return Cell.of(self.python, "default")

    def public(self) -> "Work":
        """Without what may be private, for the results folder: people share it."""
        interpreters = {
            name: replace(found, executable="") for name, found in self.interpreters.items()
        }
        return replace(self, interpreters=interpreters, folder="", env={}, files={})

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Work":
        interpreters = {
            name: Interpreter(**{**found, "profile": Profile(**found["profile"])})
            for name, found in data["interpreters"].items()
        }
        nested = {"today": Cell(**data["today"]), "goal": Goal(**data["goal"])}
        return cls(**{**data, **nested, "interpreters": interpreters})


@dataclass(frozen=True)
class Order:
    """A cell to measure in rounds 1 to `rounds`, against its stage's baseline."""

    cell: Cell
    stage: str
    """`matrix`, `probe`, `tune` or `confirm`."""
    rounds: int
    step: str = ""
    """The tuner's step that asked for it."""
    timeout: float | None = None
    """Less patience than the workload's, for a trial that must fit a budget."""
    id: str = ""
    leader: Cell | None = None
    """The baseline of a duel."""

    @property
    def against(self) -> str:
        if self.leader:
            return "leader"
        return "default" if self.stage in ("probe", "confirm") else "serial"

    def baseline(self, work: Work) -> Cell:
        return self.leader or (work.default if self.against == "default" else work.serial)

    def placed(self, work: Work) -> "Order":
        """With its id: a hash of all that could change the timings, and the rounds' folder."""
        sides = [self.cell, self.baseline(work)]
        identity = {
            "method": METHOD_VERSION,
            "work": [work.name, work.params, work.use, work.command, work.env, work.variables],
            "turns": [work.seconds, work.steps, work.stop_after, work.progress],
            "writes": [work.private, work.writes == "real"],
            "confirm": self.stage == "confirm",
            "machine": work.machine,
            "sides": [asdict(side) for side in sides],
            "code": [work.interpreters[side.python].fingerprint for side in sides],
            "today": [asdict(work.today) for side in sides if side.mode == "default"],
        }
        return replace(self, id=digest(identity))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Order":
        cells = {name: Cell(**data[name]) for name in ("cell", "leader") if data.get(name)}
        return cls(**{**data, **cells})


@dataclass(frozen=True)
class Layout:
    """A cell in terms of workers and threads. None means "as the user has it"."""

    mode: str
    workers: int
    native_threads: int | None
    loader_workers: int | None
    settings: dict[str, Any]
    as_today: bool


def layout(cell: Cell, today: Cell) -> Layout:
    as_today = cell.mode == "default"
    source = today if as_today else cell
    settings = {**source.options, **cell.options}
    if "env" in source.options and "env" in cell.options:
        settings["env"] = {**source.options["env"], **cell.options["env"]}
    counts: dict[str, Any] = {
        "workers": 1,
        "native_threads": settings.get(
            "threads_per_worker", None if as_today and source.mode != "serial" else 1
        ),
        "loader_workers": None if as_today else 0,
    }
    if counted := MODES[source.mode].counts:
        counts[counted] = source.threads
    return Layout(source.mode, settings=settings, as_today=as_today, **counts)
