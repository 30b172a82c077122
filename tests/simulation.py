"""Runs the search on a made-up machine, whose clock and noise are ours."""

import random
from dataclasses import dataclass, replace

import made_up
from corewise.analyse.study import studies
from corewise.flow.batch import batches
from corewise.plan.cells import layout_of
from corewise.records.orders import Order
from corewise.search.costs import JOB_OVERHEAD_S, MOST_IN_HEAT, STAGE_S
from corewise.search.policy import POLICY
from corewise.targets import target_of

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

    def run(self, *cells):
        """The study, once `default` and these cells and all that follows have been measured."""
        self.draw, self.rounds, self.spent_s = random.Random(self.seed), {}, 0.0
        work, orders = self.work, []
        new = [
            Order(cell, "matrix", work.rounds, has_looks=work.auto_rounds).placed(work)
            for cell in (work.default, *cells)
        ]
        while new:
            self.waited_s = STAGE_S
            for order in (order for order in new if not order.shares_a_job):
                while len(self.rounds.get(order.id, [])) < order.rounds:
                    self._heat([order])
            for batch in batches(new, orders, is_forced=False):
                self._batch([order for order in new if order.id in batch.order_ids])
            orders += [order for order in new if order.id in self.rounds]
            [study] = studies(target_of(work), orders, self.rounds)
            new = POLICY.next_orders(study, orders)
        return study

    def _batch(self, waiting):
        began_s, within_s = self.spent_s, waiting[0].within_s or float("inf")
        while waiting:
            room = (within_s - self.spent_s + began_s) / SIDE_S - 1
            if room < 0 and self.spent_s > began_s:
                return
            count = max(1, int(min(MOST_IN_HEAT, room)))
            self._heat(waiting[:count])
            waiting = waiting[count:]

    def _heat(self, orders):
        is_final, sides = orders[0].stage == "confirm", 1 + len(orders)
        elapsed_s = IMPORT_S + sides * FINAL_SIDE_S if is_final else sides * SIDE_S
        overhead_s, self.waited_s = JOB_OVERHEAD_S + self.waited_s, 0.0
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
        error = 0.05 * ("precision" in cell.settings)
        [found] = made_up.rounds(ratio, 1, self.machine, error, baseline={"latency": 1.0}, **own)
        return found
