"""What a script's steps are, and the heavy work that comes round among steps."""

from __future__ import annotations

from dataclasses import dataclass, field

# A script's steps are of the first of these kinds that it has.
KINDS = ("progress", "optimizer", "backward", "model", "loader", "bar", "line")


@dataclass(frozen=True)
class Cycle:
    """A pause among the steps: an epoch's start, validation or a checkpoint."""

    steps: int
    """From one pause to the next; 0 if it was not seen to come round."""
    pause_s: float
    share: float
    """Of the time from one pause to the next."""
    causes: list[str] = field(default_factory=list)
    """What the hook saw in it: `epoch`, `validation` or `checkpoint`."""


@dataclass(frozen=True)
class Steps:
    kind: str
    key: str = ""
    """Which optimizer, model, loader, bar or line."""
    counter: int | None = None
    """Which of a line's counters is read; with None, each line is a step."""
    label: str = ""
    place: str = ""
    """The user's file and line, if the hook saw them."""
    can_park: bool = False
    """The hook sees them, and so can hold the script at a step's end."""
    items: float = 1.0
    unit: str = "steps"
    stride: int = 1
    """How many steps are seen at once."""
    loader_workers: int = 0
    warm_up: int = 1
    """The untimed steps, from the first."""
    seen: int = 0
    """How many the survey saw. A script may end soon after."""
    cycle: Cycle | None = None
    unseen_epoch: int = 0
    """The steps in an epoch whose end the survey did not reach."""
    holds_port: bool = False
    epoch: int = 0
    """The steps in an epoch, if its loader tells."""
    has_ended: bool = False
    """The survey saw all of its steps."""
    shapes: list[list[int]] = field(default_factory=list)
    """Of the input in its first calls of a model. Kept only of work that is compared."""
    total: int = 0
    """How many its progress bar or its loader announces."""
