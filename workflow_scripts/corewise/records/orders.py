"""What is to be measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from corewise.records.cells import Cell
from corewise.records.storage import METHOD_VERSION, as_stored, digest
from corewise.records.work import Work


@dataclass(frozen=True)
class Order:
    """A cell to measure in rounds 1 to `rounds`, against its stage's baseline."""

    cell: Cell
    stage: str
    """`matrix`, `probe`, `tune` or `confirm`."""
    rounds: int
    step: str = ""
    """The step of the search that asked for it."""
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

    @property
    def is_sampled(self) -> bool:
        """Whether its threads are looked at as they run, for the diagnosis."""
        return self.cell.mode == "default" and self.stage == "matrix"

    def baseline(self, work: Work) -> Cell:
        return self.leader or (work.default if self.against == "default" else work.serial)

    def placed(self, work: Work) -> Order:
        """With its id: a hash of all that could change the timings, and the rounds' folder."""
        sides = [self.cell, self.baseline(work)]
        identity = {
            "method": METHOD_VERSION,
            "work": [work.name, work.params, work.use, work.command, work.env, work.variables],
            "turns": [work.seconds, work.steps, work.stop_after, work.progress],
            "writes": [work.private, work.writes == "real"],
            "confirm": self.stage == "confirm",
            "machine": work.machine,
            "sides": [as_stored(side) for side in sides],
            "code": [work.interpreters[side.python].fingerprint for side in sides],
            "today": [as_stored(work.today) for side in sides if side.mode == "default"],
        }
        return replace(self, id=digest(identity))

    @classmethod
    def from_stored(cls, data: dict[str, Any]) -> Order:
        cells = {
            name: Cell.from_stored(data[name]) for name in ("cell", "leader") if data.get(name)
        }
        return cls(**{**data, **cells})


class PlannedWork(NamedTuple):
    work: Work
    orders: list[Order]


Plan = list[PlannedWork]
