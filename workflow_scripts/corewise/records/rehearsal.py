"""What one run of a script to its last line, with its long loops cut short, leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, field

from corewise.records.inspection import Frame

START_UP = "start-up"
THE_REST = "the rest"
TRAINING, FORWARD, INFERENCE, EVALUATION = "training", "forward passes", "inference", "evaluation"
SAVING = "saving"
# The verdict on results that could not be compared. Under `allow`, it has such changes offered.
UNCHECKED = "unchecked"
# How freely loops are cut. A script that fails at one level is rehearsed again at the next.
SKIP_AHEAD, ONLY_STOP, ONLY_TRAINING = range(3)


@dataclass(frozen=True)
class Cuts:
    """Where the first rehearsal of a script cut its loops. Later ones cut at the same counts."""

    level: int = SKIP_AHEAD
    limits: dict[str, int] = field(default_factory=dict)
    """By a loop's key, the iterations that run before the last one of its first cut pass."""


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
    key: str
    place: str
    length: int | None
    """Its true length when it was first cut; None if nothing tells."""
    exit_place: str = ""
    """A `break` or `return` that may end it sooner."""
    piled_mb: float = 0.0
    piled_files: int = 0
    """How far memory and open files grew between an early iteration and the cut."""


@dataclass(frozen=True)
class Sample:
    """Something that the script computed or printed, as a few numbers."""

    kind: str
    """`batch`, `input`, `output`, `loss`, `gradients`, `weights`, `settings`, `saved`, `print`."""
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
    cuts: Cuts = field(default_factory=Cuts)
    parts: list[JobPart] = field(default_factory=list)
    loops: list[CutLoop] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """How often each event happened, by its name in a sentence."""
    files: list[str] = field(default_factory=list)
    """The names of those that it wrote, with `#` for each word that has a digit."""

    @property
    def has_length(self) -> bool:
        return all(loop.length is not None for loop in self.loops)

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
