"""The changes that a script's profile points to, and the cell that a mix of them makes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from corewise.analyse.study import Study
from corewise.changes import SETTINGS, is_costly
from corewise.changes.base import Odds
from corewise.config.cells import make_cell
from corewise.records.cells import Cell
from corewise.tune.space import Space, halvings

LAYOUT = "layout"
# One thread is likely to pay if today's are slower than one, and may if they gain under 30%.
ONE_THREAD_LIKELY, ONE_THREAD_POSSIBLE = 0.95, 1.3
# With less of a step spent on its data, workers cannot gain what can be proven.
LEAST_DATA_SHARE = 0.1
# Each holds a copy of the dataset.
MOST_LOADER_WORKERS = 8


@dataclass(frozen=True)
class Move:
    slot: str
    """A mix has at most one move for each: a setting's name, or `LAYOUT`."""
    cell: Cell
    """The script as it is today, with this move alone."""
    odds: Odds = field(compare=False)


Mix = frozenset[Move]


def cell_of(mix: Iterable[Move], python: str) -> Cell:
    moves = sorted(mix, key=lambda move: move.cell)
    layout = next((move.cell for move in moves if move.slot == LAYOUT), Cell(python, "default", 0))
    settings = {name: value for move in moves for name, value in move.cell.settings.items()}
    if diffs := [name for move in moves for name in move.cell.settings.get("diffs", ())]:
        settings["diffs"] = diffs
    return make_cell(python, layout.mode, layout.threads, **settings)


def toggled(mix: Mix, move: Move) -> Mix:
    if move in mix:
        return mix - {move}
    return frozenset({move, *(other for other in mix if other.slot != move.slot)})


class Bets:
    def __init__(self, study: Study) -> None:
        self.study, self.space = study, Space.of(study)
        self.situation, self.work = self.space.situation, study.work

    def exact(self) -> list[Move]:
        """With those that the user allows. The likelier of two long shots comes first."""
        allowed = [move for move in self.lossy() if move.slot in self.work.goal.allow]
        diffs = [self._move(f"diff {n}", Odds.LIKELY, diffs=[n]) for n in self.work.goal.diffs]
        settings = [
            self._move(setting.name, bet.odds, **{setting.name: bet.value})
            for setting in SETTINGS.values()
            if not (setting.changes_results or setting.replaces_kernels)
            if (bet := setting.bet(self.situation))
        ]
        for_data = [one.odds for one in settings if "data_loading" in SETTINGS[one.slot].relieves]
        workers = list(self._workers(Odds.LONG if for_data else Odds.LIKELY))
        if for_data:  # with its items at hand, only a loader without workers could add to that
            workers = [one for one in workers if not (Odds.SURE in for_data and one.cell.threads)]
        layouts = [*workers[:1], *self._threads(), *workers[1:]]
        return [*diffs, *layouts, *self._runtimes(), *allowed, *settings]

    def lossy(self) -> list[Move]:
        return [
            self._move(setting.name, Odds.LONG, **{setting.name: value})
            for setting in SETTINGS.values()
            if setting.changes_results
            for value in setting.trials(self.situation)
        ]

    def costly(self) -> list[Move]:
        asked = [name for name in SETTINGS if is_costly({name: True})]
        has_model = self.work.profile.has_model
        return [self._move(name, Odds.LONG, **{name: True}) for name in asked if has_model]

    def _move(self, slot: str, odds: Odds, **settings: Any) -> Move:
        return Move(slot, make_cell(self.work.python, "default", **settings), odds)

    def _layout(self, odds: Odds, mode: str, count: int, **settings: Any) -> Move:
        return Move(LAYOUT, make_cell(self.work.python, mode, count, **settings), odds)

    def _runtimes(self) -> Iterator[Move]:
        for setting in SETTINGS.values():
            for value in setting.trials(self.situation) if setting.replaces_kernels else ():
                way = {**setting.companions(self.situation), setting.name: value}
                if self.space.is_installed(way):
                    yield self._move(setting.name, Odds.LONG, **way)

    def _threads(self) -> Iterator[Move]:
        default, cores = self.study.default, self.space.cores
        pools = default.own.read_back.adjustable_pools if default else {}
        today = pools.get("torch") or max(pools.values(), default=0)
        if not (default and today):
            return
        causes = self.situation.causes
        if today < cores or today > cores:
            is_capped = "thread_cap" in causes or today > cores
            yield self._layout(Odds.LIKELY if is_capped else Odds.LONG, "intra_op", cores)
        speedup = default.ratio.value
        if today > 1 and speedup < ONE_THREAD_POSSIBLE:
            yield self._layout(
                Odds.LIKELY if speedup < ONE_THREAD_LIKELY else Odds.LONG, "intra_op", 1
            )
        # Threads beyond twice the speedup that they give are mostly idle, and may hinder the rest.
        for count in reversed(halvings(min(today, cores))[1:]):
            if count >= speedup:
                yield self._layout(Odds.LONG, "intra_op", count)

    def _workers(self, odds: Odds) -> Iterator[Move]:
        loader, cores = self.work.profile.loader, self.space.cores
        if loader is None or loader.against_workers:
            return
        stay = {} if loader.against_persistent_workers else {"persistent_workers": True}
        most = min(cores, MOST_LOADER_WORKERS)
        splits = [(max(1, most // 2), cores - most // 2), (most, cores), (most, cores - most)]
        if self.situation.causes[0] == "data_loading":  # its items may mostly wait
            splits.append((min(4 * cores, 2 * MOST_LOADER_WORKERS), cores))
        for workers, threads in (
            splits if self.situation.shares.get("data", 0) >= LEAST_DATA_SHARE else ()
        ):
            if workers != loader.workers:
                yield self._layout(
                    odds, "dataloader", workers, threads_per_worker=max(1, threads), **stay
                )
                odds = Odds.LONG
        if loader.workers and "worker_init_fn" not in loader.worker_options:
            yield self._layout(Odds.LONG, "dataloader", 0, threads_per_worker=cores)
