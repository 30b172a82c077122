"""What one untimed run showed of where the time goes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from corewise.records.notebooks import place
from corewise.records.sites import LoaderSite

# In a track: the thread was not there, or was running corewise's own observers.
UNSEEN = -1
# The kinds of `NeedlessWork`.
REPEATED, UNREAD, TEMPORARY = "repeated", "unread", "temporary"


@dataclass(frozen=True)
class Frame:
    """A line of code. A library's file is named from its package, as in `torch/optim/adam.py`."""

    file: str
    line: int
    function: str = ""
    is_own: bool = False
    text: str = ""
    """This and the rest are kept only of the user's own lines."""
    in_loop: bool = False
    """A `for` or a comprehension of its own function repeats it."""
    is_async: bool = False
    cell: int = 0
    cell_line: int = 0
    """Where it stands in a notebook. `line` is then that of the notebook's script."""

    @property
    def shown_line(self) -> int:
        return self.cell_line or self.line

    @property
    def key(self) -> tuple[str, int]:
        return self.file, self.line

    def __str__(self) -> str:
        return place(self.file, self.cell, self.shown_line)


def file_and_line(frame: Frame | None) -> dict[str, Any]:
    """The keys by which results name a line."""
    if frame is None:
        return dict.fromkeys(("file", "cell", "line"))
    return {"file": frame.file, "cell": frame.cell or None, "line": frame.shown_line}


@dataclass(frozen=True)
class Track:
    """One thread. The first track is the main thread of the process that takes the steps."""

    process: int
    stacks: list[int]
    """At each tick, an index into `Inspection.stacks`."""


@dataclass(frozen=True)
class Operator:
    name: str
    within: str
    """The outermost operator that it was part of, which is the one that Python called."""
    shapes: str
    dtype: str
    each_s: float
    share: float
    """Of the profiled time, without the operators that it called."""
    float32_gain: float | None = None
    """How many times as fast it ran on float32 inputs of the same shapes."""
    place: Frame | None = None
    """The user's line that called it; for a backward pass, the line whose gradient it computes."""
    is_backward: bool = False
    flops: float = 0.0
    """The arithmetic in one call of a matrix product, a convolution or an attention."""
    bytes: float = 0.0
    """In its inputs."""


@dataclass(frozen=True)
class Peak:
    """The best that torch reached on this machine, with the threads that the work has."""

    flops: float
    bytes_per_s: float
    threads: int


@dataclass(frozen=True)
class ModelUse:
    """An outermost module with weights, as called from one line."""

    name: str
    callers: list[Frame]
    """The user's own lines that led to it, the outermost first."""
    made: Frame | None = None
    cast: Frame | None = None
    """Where it was given another dtype than float32."""
    has_autocast: bool = False
    samples: int = 0
    """The most in one call; 0 if its inputs do not show that."""
    pixels: int = 0
    """In each image that it takes."""
    keeps_graph: bool = False
    is_in_eval: bool = False
    padding: float = 0.0
    """The share of its input's positions."""
    positions: int = 0
    """The length of its sequences, with their padding."""
    spare_columns: float = 0.0
    """The share of the positions that lay beyond the longest sample of their batch."""
    trimmed_gain: float | None = None
    """Its speed on inputs that are cut to their samples' mean length."""
    batch_gain: float | None = None
    """Its speed for each sample in a batch, over that for one at a time."""
    no_grad_gain: float | None = None
    adds_a_token: bool = False
    """A call's input was the last one's, and one more token."""
    last_token_gain: float | None = None
    """Its speed on the new token alone, over that on the whole of such a longer input."""


@dataclass(frozen=True)
class LookupTable:
    """An embedding with dense gradients."""

    made: Frame | None
    rows: int
    rows_used: int
    """By one step."""
    weights: int


@dataclass(frozen=True)
class OptimizerUse:
    name: str
    made: Frame | None = None
    weights: int = 0
    options: dict[str, bool] = field(default_factory=dict)
    """Whether each of those that it has is set."""
    tables: list[LookupTable] = field(default_factory=list)
    stray_weights: int = 0
    """Those that had gradients at its step, and that no optimizer holds."""
    stray_caller: Frame | None = None
    """The line that calls a model of which no optimizer holds any weight."""


@dataclass(frozen=True)
class LoaderUse:
    made: Frame | None
    workers: int = 0
    is_persistent: bool = False
    batch_size: int = 1
    items_per_s: float | None = None
    times_made: int = 1
    """How many of the loaders that this line made have been started."""
    starts: int = 0
    start_s: float = 0.0
    """What it takes to start and end its workers once."""
    epoch_s: float | None = None
    """From one start to the next; foreseen from its length, if it has started only once."""


@dataclass(frozen=True)
class Repeat:
    """Something that one line did again and again while the stacks were sampled."""

    kind: str
    """`collect`, `auto_collect`, `open` or `callback`."""
    place: Frame | None
    count: int
    share: float
    """Of the time."""
    variety: int = 0
    """How many different files it opened, or how many other tasks a callback held up."""


@dataclass(frozen=True)
class NeedlessWork:
    """Lines whose tensors were made before, are never read, or are huge and short-lived."""

    kind: str
    lines: list[Frame]
    """The one to change comes first."""
    of_lines: float
    of_all: float
    """Its part of the time that those lines' operations took, and that all operations took."""
    size: int = 0
    """The numbers in the temporary."""


@dataclass(frozen=True)
class Hint:
    """A warning of torch's about speed."""

    place: Frame | None
    text: str


@dataclass(frozen=True)
class Opening:
    """Code that one of the changes knows how to rewrite."""

    change: str
    place: Frame
    lines: list[int]
    """Those of that file whose time it would cut."""
    fix: str


@dataclass(frozen=True)
class Sightings:
    """What the observers saw from inside."""

    models: list[ModelUse] = field(default_factory=list)
    optimizers: list[OptimizerUse] = field(default_factory=list)
    loaders: list[LoaderUse] = field(default_factory=list)
    repeats: list[Repeat] = field(default_factory=list)
    needless: list[NeedlessWork] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    has_backward: bool = False
    detects_anomalies: bool = False
    decoded_pixels: int = 0
    """In a typical image that Pillow opened."""
    replayed_step_s: float | None = None
    """A step's time when its loader hands out the same batch at once."""


@dataclass(frozen=True)
class Inspection:
    window_s: float = 0.0
    """The ticks lie evenly over it. It holds whole steps, and whole cycles if there are any."""
    step_s: float | None = None
    frames: list[Frame] = field(default_factory=list)
    stacks: list[list[int]] = field(default_factory=list)
    """Indices into `frames`, the outermost first."""
    tracks: list[Track] = field(default_factory=list)
    cores: list[float] = field(default_factory=list)
    """Busy in all its processes, at each tick."""
    refusal: str = ""
    """Why py-spy gave no stacks."""
    operators: list[Operator] = field(default_factory=list)
    sightings: Sightings | None = None
    """None for a job that was only watched from outside."""
    mentions: dict[str, Frame] = field(default_factory=dict)
    """By topic, the line of the user's source that most likely sets it: see `profile.mentions`."""
    loader: LoaderSite | None = None
    """A script's busiest, which says what advice would be safe."""
    has_cycle: bool = False
    has_ended: bool = False
    """The command came to its own end while it was sampled."""
    openings: list[Opening] = field(default_factory=list)
    peak: Peak | None = None
