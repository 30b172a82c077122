"""Has the search's orders measured in heats, and keeps the study of all rounds so far."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from corewise.analyse.study import Outcome, Study, main_study, merged, studies
from corewise.changes import is_costly
from corewise.measure.forking import may_fork, more_imports_s
from corewise.measure.round import fit_together
from corewise.measure.target import Comparison, Target
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.tune.budget import Budget
from corewise.tune.costs import MOST_IN_HEAT

# One step of the search: what it wants measured, given all that is known and the time that is left.
Step = Callable[[Study, Budget], list[Order]]


class Runner(Protocol):
    """All that the search knows of processes, files and clocks. Tests give it a made-up machine."""

    def heat(self, orders: Sequence[Order], number: int, allowed_s: float) -> list[Round]:
        """That round of each order, against one baseline. A stored round is not measured again."""

    def rounds_to_reach(self, order: Order) -> int:
        """More than are stored, if the user has asked again for more evidence; otherwise 0."""

    def announce(self, study: Study, done: Sequence[Order], coming: Sequence[Order]) -> None:
        """Called before each heat, with the orders so far and those of the step under way."""


class Bench:
    def __init__(self, target: Target, runner: Runner, matrix: Sequence[Order]) -> None:
        self.target, self.work, self.runner = target, target.work, runner
        self.orders = merged(matrix)
        self.rounds = {
            order.id: [runner.heat([order], n, math.inf)[0] for n in range(1, order.rounds + 1)]
            for order in self.orders
        }
        self.study = self._study()

    def take(self, name: str, step: Step) -> bool:
        """Measures what the step asks for. Returns whether any of that was new."""
        return self.measure(name, step(self.study, Budget(self.study)))

    def repeat(self, name: str, step: Step) -> None:
        """Asks again with the new rounds, until the step wants nothing that it does not have."""
        while self.take(name, step):
            pass

    def measure(self, name: str, orders: Sequence[Order]) -> bool:
        placed = [replace(order, step=name).placed(self.work) for order in orders]
        new = [order for order in placed if order.rounds > self._count(order)]
        for number in range(1, 1 + max((order.rounds for order in new), default=0)):
            if due := [order for order in new if self._count(order) == number - 1 < order.rounds]:
                self._measure_round(due, number, new)
        self.study = self._study()
        return bool(new)

    def outcomes_of(self, orders: Sequence[Order]) -> list[Outcome]:
        by_id = {one.order.id: one for one in (*self.study.outcomes, *self.study.aside)}
        return [by_id[order.placed(self.work).id] for order in orders]

    def rounds_to_reach(self, order: Order) -> int:
        return self.runner.rounds_to_reach(order.placed(self.work))

    def _count(self, order: Order) -> int:
        return len(self.rounds.get(order.id, ()))

    def _measure_round(self, waiting: list[Order], number: int, step: Sequence[Order]) -> None:
        """Trials that their share of the time does not reach are dropped.

        That time is read from the rounds, so a run that resumes from them drops the same trials.
        """
        first = waiting[0]
        within_s = math.inf if first.within_s is None else first.within_s
        patience_s = math.inf if first.within_s is None else first.timeout or math.inf
        # Alone, a cell would have a baseline for half of its round.
        each_s, spent_s, done = self.target.round_seconds(first, cores=math.inf) / 2, 0.0, 0
        while waiting and (done == 0 or spent_s + each_s <= within_s):
            self.runner.announce(self._study(), self.orders, step)
            heat = next_heat(self.target, waiting, within_s - spent_s, each_s)
            waiting = [order for order in waiting if order not in heat]
            rounds = self.runner.heat(heat, number, patience_s - spent_s)
            for order, found in zip(heat, rounds, strict=True):
                self.rounds.setdefault(order.id, []).append(found)
                self.orders = merged([*self.orders, replace(order, rounds=number)])
                spent_s += found.elapsed_s + found.overhead_s
            done += len(heat)
            each_s = spent_s / done or each_s

    def _study(self) -> Study:
        return main_study(studies(self.target, self.orders, self.rounds))


def next_heat(
    target: Target, waiting: Sequence[Order], left_s: float, side_s: float
) -> list[Order]:
    """The first order, and as many that can start beside it as there is time and memory for."""
    work, (first, *others) = target.work, waiting

    def kind(order: Order) -> tuple[str, str, bool, bool]:
        costly = is_costly(order.cell.settings) and not order.cuts
        return order.stage, order.cell.python, may_fork(work, order), costly

    heat = [first]
    for order in (one for one in others if first.shares_a_baseline and kind(one) == kind(first)):
        larger = [*heat, order]
        comparisons = [Comparison.of(target, each) for each in larger]
        needed_s = (1 + len(larger)) * side_s + more_imports_s(work, larger)
        if len(larger) > MOST_IN_HEAT or not fit_together(comparisons):
            break
        if needed_s <= left_s:  # or a later cell may still fit, if it needs no imports
            heat = larger
    return heat
