"""What one run of a script to its last line, with its long loops cut short, leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, field

from corewise.records.inspection import Frame

START_UP = "start-up"
THE_REST = "the rest"
TRAINING, FORWARD, INFERENCE, EVALUATION = "training", "forward passes", "inference", "evaluation"
SAVING, EDGES = "saving", "an epoch's edges"
BACKWARD_PASSES = "backward passes"
# The verdict on results that could not be compared.
UNCHECKED = "unchecked"
MISALIGNED = "its loops do not line up with the original's"
# How freely loops are cut. A script that fails at one level is rehearsed again at the next.
SKIP_AHEAD, ONLY_STOP, ONLY_TRAINING = range(3)


@dataclass(frozen=True)
class Cuts:
    """How a script is shortened. Two versions that are compared get the same."""

    level: int = SKIP_AHEAD
    seed: int = 0
    limits: dict[str, int] | None = None
    """By a loop's key, the iterations before its last one. With None, the clock decides."""
    lengths: dict[str, int | None] = field(default_factory=dict)
    """The true lengths of those loops, by which one that was renamed is still known."""
    models: list[str] = field(default_factory=list)
    """The original's, in the order of their first calls, for the same purpose."""
    most_uncut_s: float | None = None
    """A version whose models run for longer outside those loops does not line up with them."""
    sample: tuple[str, int, int] | None = None
    """In place of cutting loops: the name of a list, its length, and how much of it to keep."""
    may_ask_for_sample: bool = False
    """A map then ends early if a library goes through a long list in a loop of its own."""
    imports_s: float | None = None
    """What its imports count for, where the ones that ran say nothing about that."""
    is_recorded: bool = True
    options: list[str] = field(default_factory=list)
    """The script's own flags that a change may set. To print or save their values is no result."""
    pace: float = 1.0
    """Without loops to keep the two in step, how many times as fast the changed one should run."""


@dataclass(frozen=True)
class JobPart:
    """A loop's own work, without the loops inside it; or start-up, saving, or a periodic branch."""

    key: str
    """It is the same in a patched copy, whose lines have moved."""
    name: str
    place: str
    count: float
    seconds: float
    """In the whole job, with the iterations that were skipped."""
    grows: bool = False
    frame: Frame | None = None
    """Its line with its text, which is added outside the script."""


@dataclass(frozen=True)
class CutLoop:
    """A loop in which a model runs, as its first pass went."""

    key: str
    place: str
    length: int | None
    """Its true length; None if nothing tells."""
    limit: int = 0
    """The iteration after which it was cut; 0 if it ran whole."""
    iteration_s: float = 0.0
    is_outer: bool = False
    """Its iterations hold loops that were cut."""
    is_nested: bool = False
    source: tuple[str, int] | None = None
    """The name and the length of the list that it goes through."""
    exit_place: str = ""
    """A `break` or `return` that may end it sooner."""
    piled_mb: float = 0.0
    piled_files: int = 0
    """How far memory and open files grew between an early iteration and the cut."""


@dataclass(frozen=True)
class Sample:
    """Something that the script computed or printed, as a few numbers."""

    kind: str
    """`print`, `labels`, or one of `same_results.SUBJECTS`."""
    name: str
    """With the kind, it names a series. The n-th samples of a series in two runs are compared."""
    place: str
    numbers: list[float]
    shape: list[int] = field(default_factory=list)
    resolution: float = 0.0
    """Differences below this are the number format's: a printed digit, or a coarse dtype."""


@dataclass(frozen=True)
class Rehearsal:
    failure: str = ""
    """Why it did not reach its last line; empty if it did."""
    is_out_of_time: bool = False
    """Then its failure says nothing against the script. Nor does one that did not line up."""
    cuts: Cuts = field(default_factory=Cuts)
    parts: list[JobPart] = field(default_factory=list)
    loops: list[CutLoop] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """How often each event happened, by its name in a sentence."""
    repeated_calls: int = 0
    """Calls of a model that gave what one of its last few calls had given."""
    files: list[str] = field(default_factory=list)
    """The names of those that it wrote, with `#` for each word that has a digit."""
    models: list[str] = field(default_factory=list)
    draws: list[str] = field(default_factory=list)
    """Where it drew random numbers: `model`, `layout`, `loading` or `order`."""
    precision: float = 0.0
    """The gap between 1 and the next number, in the coarsest dtype that its models computed in."""
    threads: int = 0
    """How many Python threads its own code started."""
    unreached: list[str] = field(default_factory=list)
    """The edited lines that never ran."""
    imports_s: float = 0.0
    ran_s: float = 0.0
    """What this run itself took after its imports."""

    @property
    def has_length(self) -> bool:
        return all(loop.length is not None for loop in self.loops)

    @property
    def is_cut(self) -> bool:
        return any(loop.limit for loop in self.loops)

    @property
    def trains(self) -> bool:
        return any(part.name == TRAINING for part in self.parts) or BACKWARD_PASSES in self.counts

    @property
    def startup_s(self) -> float:
        return sum(part.seconds for part in self.parts if part.key == START_UP)

    @property
    def stepping(self) -> list[JobPart]:
        """The parts that take its steps, the largest first: training, or else all its loops."""
        loops = [part for part in self.parts if part.key not in (START_UP, THE_REST)]
        found = (
            [part for part in loops if part.name in (TRAINING, FORWARD)] if self.trains else loops
        )
        return sorted(found or self.parts, key=lambda part: -part.seconds)

    @property
    def stepping_s(self) -> float:
        return sum(part.seconds for part in self.stepping)

    @property
    def beyond_first_loop_s(self) -> float:
        """All but start-up and its first loop of steps: what a window of steps may never meet."""
        loops = (part for part in self.parts if part in self.stepping and part.name != EDGES)
        return self.seconds - self.startup_s - next((part.seconds for part in loops), 0.0)

    def share(self, name: str) -> tuple[float, Frame | None]:
        """Of the parts with this name in the time after start-up, and the largest one's line."""
        named = sorted((part for part in self.parts if part.name == name), key=lambda p: -p.seconds)
        running_s = sum(part.seconds for part in self.parts if part.key != START_UP)
        if not (named and running_s):
            return 0.0, None
        return sum(part.seconds for part in named) / running_s, named[0].frame

    @property
    def seconds(self) -> float:
        """Without `has_length`, only its parts' shares of this mean anything."""
        return sum(part.seconds for part in self.parts)
