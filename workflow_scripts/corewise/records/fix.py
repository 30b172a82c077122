"""A cell in the form in which a user can take it over."""

from __future__ import annotations

from dataclasses import dataclass, field

from corewise.records.cells import Cell, Layout
from corewise.records.edits import Helper, Patch


@dataclass(frozen=True)
class Lines:
    """Python to paste, by where it goes. It may use `torch`, `sys`, `model` and `optimizer`."""

    before_build: tuple[str, ...] = ()
    after_build: tuple[str, ...] = ()
    after_optimizer: tuple[str, ...] = ()
    around_forward: tuple[str, ...] = ()
    """Each is an expression that gives a context manager."""
    helpers: tuple[Helper, ...] = ()
    """Those that the lines after the build call."""
    on_outputs: str = ""
    """What a script's own code needs of the outputs from those contexts. `{}` stands for each."""

    def __add__(self, other: Lines) -> Lines:
        return Lines(**{place: own + getattr(other, place) for place, own in vars(self).items()})


@dataclass(frozen=True)
class Fix:
    cell: Cell
    layout: Layout
    variables: dict[str, str | None]
    """None unsets."""
    lines: Lines
    overrides: list[str]
    """The pools, and the affinity, that had to be set by a call: see `ReadBack`."""
    masks: list[list[int]] | None
    steps_per_s: float
    patch: Patch | None = None
    """What the variables and the lines leave out is in here."""
    code: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class InForce:
    """What `corewise exec` needs, beside its patch, to run a command with a fix."""

    command: str
    variables: dict[str, str | None]
    cpus: list[int] | None
    code: dict[str, str]
    """The hash of each of the user's files, as it was measured."""
    flags: list[str] = field(default_factory=list)
    threads: int | None = None
    """For a script that would overrule the variables, and has no line to patch."""


@dataclass(frozen=True)
class Delivery:
    paste: str
    """What changes, without the scaffolding."""
    script: str | None = None
    """It runs the work that way without corewise, and prints its rate."""
    needs_script: bool = False
    """The lines to paste are not enough."""
    in_force: InForce | None = None
