"""The lines of a script at which it can be changed, as its survey saw them."""

from __future__ import annotations

from dataclasses import dataclass, field

NOT_SHARDED = (
    "its iterable dataset does not shard itself, so each worker would give the same data; split "
    "it by torch.utils.data.get_worker_info()"
)
CHANGES_AS_READ = (
    "its dataset changes as it is read, as with a cache, and workers would each change a copy that "
    "is then lost"
)
UNSEEN_CHANGE = "workers that stay would not see that its dataset changes"
KEEPS_BATCHES = (
    "{} keeps tensors of its batches, and each one from a worker holds a file open until none can "
    "be opened; keep a `.clone()` instead"
)


@dataclass(frozen=True)
class Site:
    """The user's innermost line on the way to a call. Its file is named as a `Frame`'s is."""

    file: str
    line: int
    is_direct: bool = True
    """If not, a library made the call."""
    label: str = field(default="", compare=False)
    """How people are told it, for a line that they may hear of."""

    def __str__(self) -> str:
        return self.label or f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Call:
    site: Site
    callee: str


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
    names: list[str] = field(default_factory=list)
    """The expressions that gave it at those calls, such as `self.net`."""
    images: int | str | None = None
    """The position or the keyword of its argument that is a batch of images."""
    returns: str = ""
    """`images`, or `nested images` if they lie within its output."""
    float_outputs: int = 0
    """How many tensors it returns, alone or in a flat tuple; 0 unless all hold floats."""
    is_compiled: bool = False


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
    attributes: list[str] = field(default_factory=list)
    """Those that its dataset may read."""
    fetched: list[Site] = field(default_factory=list)
    """The lines that led to a batch, the innermost first."""
    changed_in_epoch: Site | None = None
    """A line that may change its dataset while it is gone through."""
    holds: str = ""
    """What its dataset holds that workers could not share, and why."""
    keeps_batches: bool = False
    kept_at: Site | None = None
    is_shuffled: bool = False
    keeping: str = ""
    """How `KeptItems` could keep its items: `items`, or its keyword. Empty if it could not."""
    keeping_s: float = 0.0
    keeping_mb: float = 0.0

    @property
    def against_workers(self) -> str:
        """Why another count of workers would spoil the job; empty if nothing speaks against it."""
        if self.is_iterable and not self.may_shard:
            return NOT_SHARDED
        if self.holds and not self.is_iterable:
            return f"its dataset holds {self.holds}"
        if self.changes_as_read:
            return CHANGES_AS_READ
        if self.changed_in_epoch:
            return f"{self.changed_in_epoch} changes its dataset, which running workers never see"
        if (self.keeps_batches or self.kept_at) and not self.workers:
            return KEEPS_BATCHES.format(self.kept_at or "the script")
        return ""

    @property
    def against_persistent_workers(self) -> str:
        if self.changed_at:
            return f"{UNSEEN_CHANGE} at {self.changed_at}"
        return f"{UNSEEN_CHANGE} between epochs" if self.changes_between_epochs else ""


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
    idle_loaders: list[LoaderSite] = field(default_factory=list)
    """Those that were made, and gave no batch during the survey."""
    flags: dict[str, str] = field(default_factory=dict)
    """By a change's name, the script's own option for it."""
    calls: dict[str, list[Site]] = field(default_factory=dict)
    """By the function's name, where some that set or do something needless were called."""
    collections: list[list[Site]] = field(default_factory=list)
    """Each way by which `gc.collect()` was reached more than once, the innermost line first."""
    needless_collections: list[Call] = field(default_factory=list)
    """The calls that can be taken out so that only those ways lose their collection."""
    has_backward: bool = False
    files: list[str] = field(default_factory=list)
    mentions: dict[str, Site] = field(default_factory=dict)
    """Where the source has `gradients`, `validation` or a `checkpoint`, whether it ran or not."""

    @property
    def trains(self) -> bool:
        return self.has_backward or bool(self.optimizers)
