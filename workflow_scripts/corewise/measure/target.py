"""The one way in which the rest of corewise knows a workload. `targets/` has the kinds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from corewise.config.cells import copies_in_memory
from corewise.measure.pace import Pace
from corewise.processes.log import Log
from corewise.records.cells import Cell
from corewise.records.edits import PatchedCopy
from corewise.records.fix import Delivery, Fix
from corewise.records.machine import Host, Machine
from corewise.records.modes import ModeChoice
from corewise.records.orders import Order
from corewise.records.rounds import SideRecord
from corewise.records.work import Installation, Survey, Work

if TYPE_CHECKING:
    from corewise.measure.program import Program
    from corewise.measure.run import Run

# The libraries that bring native thread pools, of those that a survey looks for.
POOL_OWNERS = ("numpy", "torch")


class Target(Protocol):
    """A piece of work, with all that depends on how the user gave it to us."""

    work: Work
    is_command: bool
    """Whether each start runs all of the user's code, with its saves and its ports."""
    workers_share_work: bool
    """If not, more workers only repeat it."""

    @property
    def stays_alive(self) -> bool:
        """Whether one start serves all of a side's turns. Otherwise each turn is a fresh run."""

    @property
    def runs_apart(self) -> bool:
        """Whether two of its sides must never be alive together."""

    @property
    def survey_runs_code(self) -> bool: ...

    @property
    def unit(self) -> str:
        """What its items are, in the plural."""

    @property
    def label(self) -> str:
        """What it is, as the user would know it."""

    @property
    def against(self) -> "Target | None":
        """The one that it is compared with, which is of its own kind."""

    @property
    def modes(self) -> ModeChoice: ...

    def may_import(self, *libraries: str) -> bool:
        """Whether it loads any of these, as far as the survey could tell."""

    def usual_python(self) -> str:
        """The interpreter if the config names none."""

    def check(self) -> None:
        """Raises `FileNotFoundError`, with the whole message, if its code is not there."""

    def named_files(self) -> list[str]:
        """Those that its config names, from the config's folder. Nothing is run."""

    def changes(self, cache: Path) -> list[str]:
        """Hashes of what earlier runs were seen to load, where that has changed since."""

    def survey(self, installation: Installation, host: Host, cache: Path) -> Survey:
        """Learn what planning needs. A failure is part of the answer."""

    def round_seconds(self, order: Order, cores: float) -> float:
        """An estimate of one job."""

    @property
    def guessed_run_s(self) -> float | None:
        """The length of a run that this estimate assumes, if it has nothing to go by."""

    def start_run(self, program: "Program", pace: Pace, timeout: float, log: Log) -> "Run": ...

    def inspect(self, program: "Program", pace: Pace, timeout: float, log: Log) -> SideRecord:
        """Run it once with its stacks sampled. The record has no turns."""

    def rehearse(
        self,
        programs: "Sequence[Program]",
        logs: Sequence[Log],
        order: Order,
        number: int,
        has_quota: bool,
    ) -> list[SideRecord]:
        """Run each to its last line, with its long loops cut short. The original comes first."""

    def patched(self, cell: Cell, machine: Machine, is_delivered: bool) -> PatchedCopy | None:
        """Its source with that cell written in, or a `SkipError`; None for a function."""

    def deliver(self, fix: Fix) -> Delivery: ...


@dataclass(frozen=True)
class Contender:
    target: Target
    cell: Cell

    @property
    def memory_mb(self) -> float:
        """Going by the survey."""
        work = self.target.work
        return copies_in_memory(self.cell, work.today) * work.profile.memory_mb


@dataclass(frozen=True)
class Comparison:
    """What a round times: two contenders, for an order."""

    baseline: Contender
    challenger: Contender
    order: Order

    @classmethod
    def of(cls, target: Target, order: Order) -> "Comparison":
        baseline = Contender(target, order.baseline(target.work))
        if order.is_comparison and (other := target.against):
            baseline = Contender(other, other.work.default)
        return cls(baseline, baseline if order.is_map else Contender(target, order.cell), order)

    @property
    def memory_mb(self) -> float:
        return self.baseline.memory_mb + self.challenger.memory_mb
