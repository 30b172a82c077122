"""The ways to spend the cores that are worth a trial, each with its odds."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from corewise.analyse.study import Study
from corewise.changes.base import Odds, Situation
from corewise.config.cells import make_cell
from corewise.records.cells import Cell
from corewise.records.modes import MODES

# One thread is likely to pay if today's are slower than one, and may if they gain under 30%.
ONE_THREAD_LIKELY, ONE_THREAD_POSSIBLE = 0.95, 1.3
# With less of a step spent on its data, workers cannot gain what can be proven.
LEAST_DATA_SHARE = 0.1
# Each holds a copy of the dataset.
MOST_LOADER_WORKERS = 8
# The rest of the memory is for the baseline and the system.
USABLE_MEMORY_SHARE = 0.8
# Copies share their libraries, so each needs less than the first. The rounds will tell.
COPY_SHARE = 0.4
# Workers that mostly wait are tried at these many for each core, up to the limit.
WAITERS_PER_CORE = (8, 2, 16)
MOST_WAITING_WORKERS = 256
# Python threads seldom win, so only the largest counts are tried.
THREADING_COUNTS = 3


def halvings(cores: int) -> list[int]:
    """64, 32 ... 2; or 24, 12, 6, 3, 2: the count grows with the logarithm."""
    counts = []
    while cores > 1:
        counts.append(cores)
        cores = (cores + 1) // 2
    return counts


class Layouts:
    def __init__(self, study: Study, situation: Situation) -> None:
        self.study, self.work, self.situation = study, study.work, situation
        self.cores, self.has_pools = study.machine.whole_cores, situation.may_have_pools

    @property
    def base(self) -> Cell:
        """Today's way of running, with its threads set by us."""
        today, default = self.work.today, self.study.default
        if default and (loaders := default.own.records[0].loader_workers):
            threads = default.own.read_back.pools.get("torch", 1)
            return self._cell("dataloader", loaders, threads_per_worker=threads)
        if MODES[today.mode].counts in ("workers", "loader_workers"):
            return self._cell(today.mode, today.threads)
        return self._cell("intra_op" if self.has_pools and self.cores > 1 else "serial", self.cores)

    def by_mode(self) -> list[tuple[Cell, Odds]]:
        """In each mode that the work fits. The boldest that relieves the main cause comes first."""
        modes = ("serial", *self.study.target.modes.usual)
        cells = [one for one in dict.fromkeys(self._splits()) if one.mode in modes]
        cells = [cell for cell in cells if cell != self.base and self._fits(cell)]
        if self.work.goal.goal == "latency":  # more workers never make one step quicker
            cells = [cell for cell in cells if MODES[cell.mode].engine in ("single", "ddp")]
        main = self.situation.causes[0]
        cells.sort(key=lambda cell: main not in MODES[cell.mode].relieves)
        is_likely = bool(cells) and main in MODES[cells[0].mode].relieves
        return [(c, Odds.LIKELY if is_likely and c is cells[0] else Odds.LONG) for c in cells]

    def of_a_script(self, for_data: Sequence[Odds]) -> list[tuple[Cell, Odds]]:
        """`for_data` has the odds of the other moves that would shorten its wait for data."""
        workers = list(self._loader_workers(Odds.LONG if for_data else Odds.LIKELY))
        if Odds.SURE in for_data:  # with its items at hand, only fewer workers could add to that
            workers = [(cell, odds) for cell, odds in workers if not cell.threads]
        return [*workers[:1], *self._threads(), *workers[1:]]

    def _splits(self) -> Iterator[Cell]:
        counts, causes = halvings(self.cores), self.situation.causes
        waiters = [min(MOST_WAITING_WORKERS, each * self.cores) for each in WAITERS_PER_CORE]
        if self.base.mode == "dataloader":
            yield self._with_loaders(self.base.threads)
        if "waiting" in causes:
            yield from (self._cell(m, count) for count in waiters for m in ("threading", "asyncio"))
        for count in counts:
            yield self._sharing_cores("multiprocessing", count)
            yield self._sharing_cores("ddp", count)
            if self.has_pools:
                yield self._cell("intra_op", count)
        if self.has_pools:
            yield self._cell("serial", 1)
        yield from (self._sharing_cores("threading", one) for one in counts[:THREADING_COUNTS])
        if counts:
            yield self._cell("hogwild", self.cores)
        if "data_loading" in causes:
            yield from map(self._with_loaders, counts[::2])
            yield self._cell("dataloader", min(waiters))

    def _sharing_cores(self, mode: str, workers: int) -> Cell:
        threads = self.cores // workers if self.has_pools else 1
        return self._cell(mode, workers, threads_per_worker=threads)

    def _with_loaders(self, count: int) -> Cell:
        return self._cell("dataloader", count, threads_per_worker=max(1, self.cores - count))

    def _fits(self, cell: Cell) -> bool:
        mode, default = MODES[cell.mode], self.study.default
        machine_mb = USABLE_MEMORY_SHARE * self.study.machine.memory_mb or math.inf
        room_mb = min(self.work.goal.max_memory_mb or math.inf, machine_mb)
        copy_mb = COPY_SHARE * ((default and default.own.memory_mb) or 0)
        makes_copies = mode.has_processes and mode.counts == "workers"
        return not makes_copies or cell.threads * copy_mb <= room_mb

    def _threads(self) -> Iterator[tuple[Cell, Odds]]:
        default, cores = self.study.default, self.cores
        pools = default.own.read_back.adjustable_pools if default else {}
        today = pools.get("torch") or max(pools.values(), default=0)
        if not (default and today):
            return
        if today != cores:
            is_wrong = "thread_cap" in self.situation.causes or today > cores
            yield self._cell("intra_op", cores), Odds.LIKELY if is_wrong else Odds.LONG
        speedup = default.ratio.value
        if today > 1 and speedup < ONE_THREAD_POSSIBLE:
            yield (
                self._cell("intra_op", 1),
                Odds.LIKELY if speedup < ONE_THREAD_LIKELY else Odds.LONG,
            )
        # Threads beyond twice the speedup that they give are mostly idle, and may hinder the rest.
        for count in reversed(halvings(min(today, cores))[1:]):
            if count >= speedup:
                yield self._cell("intra_op", count), Odds.LONG

    def _loader_workers(self, odds: Odds) -> Iterator[tuple[Cell, Odds]]:
        loader, cores = self.work.profile.loader, self.cores
        if loader is None or loader.against_workers:
            return
        stay = {} if loader.against_persistent_workers else {"persistent_workers": True}
        most = min(cores, MOST_LOADER_WORKERS)
        splits = [(max(1, most // 2), cores - most // 2), (most, cores), (most, cores - most)]
        if self.situation.causes[0] == "data_loading":  # its items may mostly wait
            splits.append((min(4 * cores, 2 * MOST_LOADER_WORKERS), cores))
        waits = self.situation.shares.get("data", 0) >= LEAST_DATA_SHARE
        for workers, threads in splits if waits else ():
            if workers != loader.workers:
                given = {"threads_per_worker": max(1, threads), **stay}
                yield self._cell("dataloader", workers, **given), odds
                odds = Odds.LONG
        if loader.workers and "worker_init_fn" not in loader.worker_options:
            yield self._cell("dataloader", 0, threads_per_worker=cores), Odds.LONG

    def _cell(self, mode: str, count: int, **settings: Any) -> Cell:
        return make_cell(self.work.python, mode, count, **{**self.work.today.settings, **settings})
