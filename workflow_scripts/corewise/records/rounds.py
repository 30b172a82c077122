"""What a round leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, field

from corewise.records.counters import Counters
from corewise.records.edits import Patch
from corewise.records.exports import ExportUse
from corewise.records.inspection import Inspection
from corewise.records.machine import Machine
from corewise.records.rehearsal import Rehearsal
from corewise.records.steps import Steps

# The `output_error` of outputs that cannot be compared: another shape, or NaN for a number.
UNLIKE = 1e9
# Another thread count sums in another order, which moves float32 outputs by far less than this.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class ReadBack:
    """What the worker saw of itself."""

    python_version: str | None = None
    torch_version: str | None = None
    gil: bool | None = None
    free_threaded: bool = False
    pools: dict[str, int] = field(default_factory=dict)
    cpus_at_start: int = 0
    cpus_after_import: int = 0
    overrides: list[str] = field(default_factory=list)
    at_ceiling: list[str] = field(default_factory=list)
    """The pools that are as large as their library allows."""
    glibc: bool = True
    torch_has_mimalloc: bool = False
    uses_gpu: bool = False
    variables: dict[str, str] | None = None
    """A script's recorded variables, with those that its command or its code has set."""

    @property
    def adjustable_pools(self) -> dict[str, int]:
        return {name: size for name, size in self.pools.items() if name not in self.at_ceiling}


@dataclass(frozen=True)
class Turn:
    number: int
    started_at: float
    steps: int
    items: float
    wall_s: float
    cpu_s: float
    data_wait_s: float | None = None
    loss: float | None = None
    trained_steps: int = 0
    """All the steps taken by the end of this turn, timed or not."""


@dataclass(frozen=True)
class SideRecord:
    turns: list[Turn]
    counters: Counters
    read_back: ReadBack = field(default_factory=ReadBack)
    watched: Counters | None = None
    """Counters from a turn in which the threads were sampled."""
    latencies_s: list[float] = field(default_factory=list)
    startup_s: float | None = None
    memory_mb: float | None = None
    total_steps: int = 0
    loader_workers: int = 0
    masks: list[list[int]] | None = None
    unsharded: bool = False
    refused: list[str] = field(default_factory=list)
    """The connections that it asked for and went on without, as `host:port at file.py:12`."""
    steps: Steps | None = None
    """What was counted, in a command that had no survey."""
    overruled: list[str] = field(default_factory=list)
    """The variables that we set, and that the command set to something else."""
    inspection: Inspection | None = None
    patch: Patch | None = None
    """Of a script that ran in the form that is handed over."""
    code: dict[str, str] = field(default_factory=dict)
    """With a patch, the hash of each of the user's files that it loaded."""
    exports: list[ExportUse] = field(default_factory=list)
    score: float | None = None
    """The workload's own, in a round that judges a change to the results."""
    rehearsal: Rehearsal | None = None

    @property
    def wall_s(self) -> float:
        return sum(turn.wall_s for turn in self.turns)

    @property
    def items_per_s(self) -> float:
        """In a rehearsal, at the pace that its steps keep in the whole job."""
        if self.rehearsal:
            return self.items_per_step / self.latencies_s[0]
        return sum(turn.items for turn in self.turns) / self.wall_s

    @property
    def items_per_step(self) -> float:
        steps = sum(turn.steps for turn in self.turns)
        return sum(turn.items for turn in self.turns) / steps if steps else 1.0

    @property
    def cores_busy(self) -> float:
        return sum(turn.cpu_s for turn in self.turns) / (self.wall_s or 1)


@dataclass(frozen=True)
class Round:
    number: int
    machine: Machine
    status: str
    reason: str = ""
    baseline: SideRecord | None = None
    cell: SideRecord | None = None
    output_error: float | None = None
    paired: bool = True
    """False if the sides could not be alive together, and ran one after the other."""
    elapsed_s: float = 0.0
    """Where rounds shared a baseline, each has an equal part of their time."""
    log_tail: str = ""
    forked: bool = False
    """Its sides came from a fork server. No gain is stated from such rounds."""
    out_of_time: bool = False
    """It was skipped because the budget ran out, and so says nothing about its cell."""
    clashed: bool = False
    """Two copies of it fail side by side, though each runs alone."""
    overhead_s: float = 0.0
    """Since the timing job before it ended: scheduling, deciding, and the job's own start."""
    checked_steps: int = 0
    """How many steps `output_error` covers; 0 in rounds that did not say."""
    has_nan: bool = False
    """Both outputs hold NaN in the same places, which shows nothing about those."""
    keeps_state: bool = False
    """The baseline's output changes from step to step, and not by its data or by chance."""
    tolerance: float = TOLERANCE
    """The `output_error` that rounding alone may give."""
