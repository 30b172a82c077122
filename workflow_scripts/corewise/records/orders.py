"""What is to be measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.records.storage import METHOD_VERSION, as_stored, digest
from corewise.records.work import Work

# Where rounds that aim for a margin may stop. Each look has about half as many again as the last.
LOOKS = (4, 6, 9, 13, 20, 30)
# With two rounds, Student's t makes the interval too wide to prove anything.
LEAST_USEFUL_ROUNDS = 3


@dataclass(frozen=True)
class Order:
    """A cell to measure in rounds 1 to `rounds`, against its stage's baseline."""

    cell: Cell
    stage: str
    """`matrix`, `inspect`, `probe`, `tune`, `screen`, `confirm`, `endurance`, `compare`, `prove`.

    Or `map`, a script's first rehearsal; with `map other`, that of the one it is compared with.
    """
    rounds: int
    timeout: float | None = None
    """Less patience than the workload's, for a trial that must fit a budget."""
    id: str = ""
    leader: Cell | None = None
    """The baseline of a duel. Only results of the first release have those."""
    has_looks: bool = False
    """Its rounds may stop early, at a planned look, so its interval is drawn wider."""
    bar: float | None = None
    """A trial that is slower than this after a few turns gets no more."""
    cycle_steps: int = 0
    """Each side is timed over just so many steps, with no rest."""
    cuts: str = ""
    """If both sides are rehearsed, and so timed for the whole job: `Cuts` as JSON."""

    @property
    def shares_a_baseline(self) -> bool:
        """A round of the matrix has a baseline of its own; the others meet one together."""
        return self.stage in ("probe", "tune", "screen", "confirm")

    @property
    def is_inspection(self) -> bool:
        return self.stage == "inspect"

    @property
    def is_map(self) -> bool:
        return self.stage in ("map", "map other")

    @property
    def is_rehearsal(self) -> bool:
        return self.is_map or bool(self.cuts)

    @property
    def is_comparison(self) -> bool:
        """Its baseline is the `default` of another piece of work."""
        return self.stage in ("compare", "prove", "map other")

    @property
    def is_delivered(self) -> bool:
        """Its cell runs in the very form that is handed over."""
        return self.stage in ("confirm", "endurance")

    @property
    def is_solo(self) -> bool:
        """It has no baseline."""
        return self.is_inspection or self.is_map

    @property
    def against(self) -> str:
        if self.leader:
            return "leader"
        if self.is_comparison:
            return "other"
        return "serial" if self.stage in ("matrix", "tune") else "default"

    @property
    def is_sampled(self) -> bool:
        """Whether its threads are looked at as they run, for the diagnosis."""
        may_need_gil = MODES[self.cell.mode].engine == "threads" and self.cell.threads > 1
        return self.stage == "matrix" and (self.cell.mode == "default" or may_need_gil)

    def baseline(self, work: Work) -> Cell:
        return self.leader or (work.serial if self.against == "serial" else work.default)

    def placed(self, work: Work) -> Order:
        """With its id: a hash of all that could change the timings, and the rounds' folder."""
        sides = [self.cell, self.baseline(work)]
        steps = work.profile.steps
        identity = {
            "method": METHOD_VERSION,
            "work": [work.name, work.params, work.use, work.command, work.env, work.variables],
            "turns": [work.seconds, work.steps, work.stop_after, work.progress],
            "window": [self.cycle_steps, work.finds_steps],
            "counted": steps and [steps.kind, steps.key, steps.items],
            "sandbox": [work.private, work.network],
            "stage": self.stage,
            "luck": [work.heap, work.fresh],
            "machine": work.machine,
            "sides": [as_stored(side) for side in sides],
            "code": [work.interpreters[side.python].fingerprint for side in sides],
            "today": [as_stored(work.today) for side in sides if side.mode == "default"],
        }
        used = {**work.today.settings, **self.cell.settings}
        if packages := work.interpreters[self.cell.python].packages_for(used):
            identity["packages"] = packages
        if tried := used.get("diffs"):
            identity["diffs"] = [work.files.get(name) for name in tried]
        if self.cuts:
            identity["cuts"] = self.cuts
        if self.is_inspection:
            identity["alone"] = work.only_inspects
        if self.is_comparison and work.against:
            identity["other"] = replace(self, cell=work.against.default).placed(work.against).id
        return replace(self, id=digest(identity))


class PlannedWork(NamedTuple):
    work: Work
    orders: list[Order]


Plan = list[PlannedWork]
