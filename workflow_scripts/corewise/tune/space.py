"""What the tuner can choose from: ways to spend the cores, and the settings' values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from corewise.analyse.facts import MANY_FAULTS_PER_S, of_default
from corewise.analyse.objections import objection
from corewise.analyse.ranking import score
from corewise.analyse.study import Study
from corewise.changes import SETTINGS, replaces_kernels
from corewise.changes.base import Setting, Situation
from corewise.config.cells import layout_of, make_cell
from corewise.diagnose.diagnosis import diagnose_study
from corewise.measure.target import POOL_OWNERS
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.records.work import Interpreter

# The rest of the memory is for the baseline and the system.
USABLE_MEMORY_SHARE = 0.8
# Copies share their libraries, so each needs less than the first. The rounds will tell.
COPY_SHARE = 0.4
# Workers that mostly wait are first tried at these many for each core, up to the limit.
WAITERS_PER_CORE = (2, 8)
MOST_WAITING_WORKERS = 64
# Python threads seldom win, so only the largest counts are tried.
THREADING_COUNTS = 3
# The step of the search that tries to run the model outside torch, and what that must gain for all
# later trials to build on it. One trial is good to about 10%.
EXPORT = "export"
MENDED_FROM = 1.2


class Split(NamedTuple):
    mode: str
    workers: int
    """Or threads, in a mode that counts those."""
    threads_each: int = 1


@dataclass(frozen=True)
class Space:
    python: str
    today: Cell
    modes: Sequence[str]
    situation: Situation
    for_latency: bool
    most_copies: float
    """How many copies of the workload fit in the memory that it may use."""
    reaches_code: bool = True
    allowed: Sequence[str] = ()
    interpreter: Interpreter | None = None

    @classmethod
    def of(cls, study: Study) -> "Space":
        target, work, machine = study.target, study.work, study.machine
        facts, loops = of_default(study), study.rehearsal.loops if study.rehearsal else []
        situation = Situation(
            work.profile,
            machine,
            may_have_pools=target.may_import(*POOL_OWNERS),
            may_use_torch=target.may_import("torch"),
            causes=[finding.cause for finding in diagnose_study(study)],
            shares=study.time_use.phases or {},
            has_faults=bool(facts and (facts.faults_per_s or 0) > MANY_FAULTS_PER_S),
            epochs=max((loop.length or math.inf for loop in loops if loop.is_outer), default=1),
        )
        return cls(
            python=work.python,
            today=mended(study) or _today(study),
            modes=("serial", *target.modes.usual),
            situation=situation,
            for_latency=work.goal.goal == "latency",
            most_copies=_most_copies(study),
            reaches_code=target.reaches_code,
            allowed=work.goal.allow,
            interpreter=work.interpreters[work.python],
        )

    @property
    def cores(self) -> int:
        return self.situation.machine.whole_cores

    @property
    def has_pools(self) -> bool:
        return self.situation.may_have_pools

    @property
    def waits(self) -> bool:
        """Whether more workers than cores may pay."""
        return any(cause in self.situation.causes for cause in ("waiting", "data_loading"))

    @property
    def base(self) -> Cell:
        """Today's way of running, with its threads set properly: settings are tried on this."""
        today = self.today
        if MODES[today.mode].counts in ("workers", "loader_workers"):
            return make_cell(self.python, today.mode, today.threads, **today.settings)
        mode = "intra_op" if self.has_pools and self.cores > 1 else "serial"
        return make_cell(self.python, mode, self.cores, **today.settings)

    def changes(self) -> list[tuple[Setting, Any]]:
        return [
            (setting, value)
            for setting in SETTINGS.values()
            if (setting.from_outside or self.reaches_code) and self._is_worth_a_trial(setting)
            if not (setting.replaces_kernels or is_moot(setting, self.today))
            for value in setting.trials(self.situation)
        ]

    def replacements(self) -> list[dict[str, Any]]:
        """The ways to run the model outside torch, of those whose packages were looked for."""
        if not (self.reaches_code and self.interpreter and self.interpreter.packages):
            return []
        return [
            {**setting.companions(self.situation), setting.name: value}
            for setting in SETTINGS.values()
            if setting.replaces_kernels
            for value in setting.trials(self.situation)
        ]

    def is_installed(self, settings: dict[str, Any]) -> bool:
        return not (self.interpreter and self.interpreter.lacks(settings))

    def layouts(self) -> list[Cell]:
        """Ways to spend the cores, the boldest first."""
        splits = [*self._computing_splits(), *self._waiting_splits()]
        if self.today.mode == "dataloader":
            splits.insert(0, self._with_loaders(self.today.threads))
        cells = [
            self.cell(split, self.today.settings) for split in splits if split.mode in self.modes
        ]
        if self.for_latency:  # more workers never make one step quicker
            cells = [cell for cell in cells if MODES[cell.mode].engine in ("single", "ddp")]
        return list(filter(self.fits, cells))

    def cell(self, split: Split, settings: Mapping[str, Any], python: str | None = None) -> Cell:
        settings = {**settings, "threads_per_worker": split.threads_each}
        python = self.python if python is None else python
        return make_cell(python, split.mode, split.workers, **settings)

    def fits(self, cell: Cell) -> bool:
        mode = MODES[cell.mode]
        makes_copies = mode.has_processes and mode.counts == "workers"
        return not makes_copies or cell.threads <= self.most_copies

    def _is_worth_a_trial(self, setting: Setting) -> bool:
        """It may pay on another layout, unless a runtime has settled that."""
        suits = setting.suits(layout_of(self.base, self.today))
        return suits or not replaces_kernels(self.today.settings)

    def _computing_splits(self) -> Iterator[Split]:
        counts = halvings(self.cores)
        for count in counts:
            yield self._sharing_cores("multiprocessing", count)
            yield self._sharing_cores("ddp", count)
            if self.has_pools:
                yield Split("intra_op", count)
        if self.has_pools:
            yield Split("serial", 1)
        for count in counts[:THREADING_COUNTS]:
            yield self._sharing_cores("threading", count)
        if counts:
            yield Split("hogwild", self.cores)
        if "data_loading" in self.situation.causes:
            yield from map(self._with_loaders, counts[::2])

    def _waiting_splits(self) -> Iterator[Split]:
        counts = [min(MOST_WAITING_WORKERS, each * self.cores) for each in WAITERS_PER_CORE]
        if "waiting" in self.situation.causes:
            for count in counts:
                yield Split("threading", count)
                yield Split("asyncio", count)
        elif "data_loading" in self.situation.causes:
            yield Split("dataloader", counts[0])

    def _sharing_cores(self, mode: str, workers: int) -> Split:
        return Split(mode, workers, self.cores // workers if self.has_pools else 1)

    def _with_loaders(self, count: int) -> Split:
        return Split("dataloader", count, max(1, self.cores - count))


def is_moot(setting: Setting, cell: Cell) -> bool:
    return setting.tunes_kernels and replaces_kernels(cell.settings)


def halvings(cores: int) -> list[int]:
    """64, 32 ... 2; or 24, 12, 6, 3, 2: the count grows with the logarithm."""
    counts = []
    while cores > 1:
        counts.append(cores)
        cores = (cores + 1) // 2
    return counts


def mended(study: Study) -> Cell | None:
    """Beside a waste that takes most of the time, no other change would show what it gains."""
    mends = [o for o in study.stage("tune") if o.order.step == EXPORT and o.ok]
    usable = [outcome for outcome in mends if not objection(outcome, study.target)]
    best = max(usable, key=lambda outcome: score(outcome, study.work).value, default=None)
    if best is None or study.default is None:
        return None
    # More workers alone might have given torch as much as their count.
    workers = layout_of(best.cell, study.work.today).workers
    without = max(score(study.default, study.work).value, workers if workers > 1 else 0)
    return best.cell if score(best, study.work).value >= MENDED_FROM * without else None


def _today(study: Study) -> Cell:
    """Loader workers may come from the workload's own "loader". A trial without them would lose."""
    today, default = study.work.today, study.default
    loaders = default.own.records[0].loader_workers if default else 0
    if default is None or not loaders:
        return today
    settings = {"threads_per_worker": default.own.read_back.pools.get("torch", 1), **today.settings}
    return make_cell("", "dataloader", loaders, **settings)


def _most_copies(study: Study) -> float:
    machine_mb = USABLE_MEMORY_SHARE * study.machine.memory_mb or math.inf
    room_mb = min(study.work.goal.max_memory_mb or math.inf, machine_mb)
    today_mb = study.default.own.memory_mb if study.default else None
    return room_mb / (COPY_SHARE * (today_mb or 1))
