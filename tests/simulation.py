"""Runs the real search loop on a made-up machine, whose clock and noise are ours."""

import random
from dataclasses import dataclass, replace

import made_up
from corewise.config.cells import layout_of
from corewise.records.counters import Counters
from corewise.records.orders import Order
from corewise.targets import target_of
from corewise.tune.bench import Bench
from corewise.tune.costs import JOB_OVERHEAD_S
from corewise.tune.loop import search

# As a small torch model's on 2 cores.
IMPORT_S, SIDE_S, FINAL_SIDE_S = 2.0, 0.5, 1.0


@dataclass
class Simulation:
    work: object
    machine: object
    speed: object
    """From a cell and the cores to a rate."""
    seed: int = 0
    noise: float = 0.02
    """Of one side in one round."""
    mode_noise: float = 0.0
    """More of it, which the sides of one mode share when they take turns."""
    compile_s: tuple = (30, 0)
    """With a cold cache, and with a warm one."""
    foreign_cores: float = 0.0
    """What other programs use."""

    def __post_init__(self):
        self.draw, self.rounds, self.spent_s = random.Random(self.seed), {}, 0.0

    def run(self, *cells):
        """The study, once `default` and these cells and all that follows have been measured."""
        work = self.work
        matrix = [
            Order(cell, "matrix", work.rounds, has_looks=work.auto_rounds).placed(work)
            for cell in (work.default, *cells)
        ]
        bench = Bench(target_of(work), self, matrix)
        search(bench)
        return bench.study

    def group(self, orders, allowed_s):
        self._measure(orders)
        return [self.rounds[order.id][order.rounds - 1] for order in orders]

    def rounds_to_reach(self, order):
        return 0

    def announce(self, study, done, coming):
        pass

    def _measure(self, orders):
        is_final, sides = orders[0].stage == "confirm", 1 + len(orders)
        elapsed_s = IMPORT_S + sides * FINAL_SIDE_S if is_final else sides * SIDE_S
        overhead_s = JOB_OVERHEAD_S
        self.luck = {}
        baseline = self._rate(orders[0].baseline(self.work))
        for order in orders:
            known = self.rounds.setdefault(order.id, [])
            own_s = elapsed_s / len(orders)
            if "compile" in order.cell.settings:
                own_s += self.compile_s[bool(known) or is_final]
            times = {"elapsed_s": own_s, "overhead_s": overhead_s / len(orders)}
            found = self._round(order.cell, self._rate(order.cell) / baseline)
            known.append(replace(found, number=len(known) + 1, forked=not is_final, **times))
            self.spent_s += sum(times.values())

    def _rate(self, cell):
        shared = self.luck.setdefault(cell.mode, self.draw.lognormvariate(0, self.mode_noise))
        return (
            self.speed(cell, self.machine.cpus) * shared * self.draw.lognormvariate(0, self.noise)
        )

    def _round(self, cell, ratio):
        workers = layout_of(cell, self.work.today).workers
        own = {"busy": self.machine.cpus, "memory_mb": 100.0 * workers, "latency": workers / ratio}
        if self.foreign_cores:
            own["counters"] = Counters(1.0, self.machine.cpus, foreign_s=self.foreign_cores)
        error = 0.05 * ("precision" in cell.settings)
        [found] = made_up.rounds(ratio, 1, self.machine, error, baseline={"latency": 1.0}, **own)
        return found
