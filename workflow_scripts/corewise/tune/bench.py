"""Has the search's orders measured in groups, and keeps the study of all rounds so far."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from corewise.analyse.study import Outcome, Study, main_study, merged, studies
from corewise.changes import is_costly
from corewise.measure.forking import may_fork
from corewise.measure.round import fit_together
from corewise.measure.target import Comparison, Target
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.tune.budget import Budget
from corewise.tune.costs import MOST_IN_GROUP


class Runner(Protocol):
    """All that the search knows of processes, files and clocks. Tests give it a made-up machine."""

    def group(self, orders: Sequence[Order], allowed_s: float) -> list[Round]:
        """The last round of each order, against one baseline. A stored one is not taken again."""

    def rounds_to_reach(self, order: Order) -> int:
        """More than are stored, if the user has asked again for more evidence; otherwise 0."""

    def announce(self, study: Study, done: Sequence[Order], coming: Sequence[Order]) -> None:
        """Called before each group, with the orders so far and those that are under way."""


class Bench:
    def __init__(self, target: Target, runner: Runner, matrix: Sequence[Order]) -> None:
        self.target, self.work, self.runner = target, target.work, runner
        self.orders = merged(matrix)
        self.rounds = {
            order.id: [
                runner.group([replace(order, rounds=number)], math.inf)[0]
                for number in range(1, order.rounds + 1)
            ]
            for order in self.orders
        }
        self.study = self._study()

    @property
    def budget(self) -> Budget:
        return Budget(self.study)

    def measure(self, orders: Sequence[Order], allowed_s: float = math.inf) -> bool:
        """Takes the rounds that they lack, and returns whether there were any."""
        placed = [order.placed(self.work) for order in orders]
        new = [order for order in placed if order.rounds > self._count(order)]
        while waiting := [self.next_round(one) for one in new if one.rounds > self._count(one)]:
            while waiting:
                self.runner.announce(self.study, self.orders, new)
                group = next_group(self.target, waiting)
                waiting = [order for order in waiting if order not in group]
                for order, found in zip(group, self.runner.group(group, allowed_s), strict=True):
                    self.rounds.setdefault(order.id, []).append(found)
                self.orders = merged([*self.orders, *group])
                self.study = self._study()
        return bool(new)

    def next_round(self, order: Order) -> Order:
        return replace(order, rounds=1 + self._count(order.placed(self.work)))

    def outcomes_of(self, orders: Sequence[Order]) -> list[Outcome]:
        by_id = {one.order.id: one for one in (*self.study.outcomes, *self.study.aside)}
        return [by_id[order.placed(self.work).id] for order in orders]

    def rounds_to_reach(self, order: Order) -> int:
        return self.runner.rounds_to_reach(order.placed(self.work))

    def _count(self, order: Order) -> int:
        return len(self.rounds.get(order.id, ()))

    def _study(self) -> Study:
        return main_study(studies(self.target, self.orders, self.rounds))


def next_group(target: Target, waiting: Sequence[Order]) -> list[Order]:
    """The first order, and as many that can start beside it as there is memory for."""
    first, *others = waiting

    def kind(order: Order) -> tuple[str, str, bool, bool]:
        costly = is_costly(order.cell.settings) and not order.cuts
        return order.stage, order.cell.python, may_fork(target.work, order), costly

    group = [first]
    for order in (one for one in others if first.shares_a_baseline and kind(one) == kind(first)):
        comparisons = [Comparison.of(target, each) for each in (*group, order)]
        if len(comparisons) > MOST_IN_GROUP or not fit_together(comparisons):
            break
        group.append(order)
    return group
