"""The tuner's seconds. They cover `default`, the probes, the trials and the confirmation."""

import statistics
from collections.abc import Sequence

from corewise.analyse.study import Outcome, Study
from corewise.measure.pace import CONFIRM_TURN_S
from corewise.records.cells import Cell
from corewise.search import costs
from corewise.settings import start_cost

# The rest is for the report, and for what the estimates miss.
USABLE_SHARE = 0.95
# However costly confirmation looks, the search itself gets this much.
LEAST_SEARCH_SHARE = 0.35
# With two rounds, Student's t makes the interval too wide to prove anything.
LEAST_CONFIRM_ROUNDS = 3
# The leader, and more often than not a second finalist.
RESERVED_FINALISTS = 1.6
# A confirming round has four long turns, and their lead-ins.
CONFIRM_TURNS = 4.3


class Budget:
    def __init__(self, study: Study, stages: int) -> None:
        self.study, self.work, self.stages = study, study.work, stages
        rounds = study.default.rounds if study.default else []
        self.round_s = statistics.median(r.elapsed_s for r in rounds) + costs.JOB_OVERHEAD_S
        self.total_s = USABLE_SHARE * self.work.goal.budget_s

    @property
    def left_s(self) -> float:
        spent = [
            outcome
            for outcome in self.study.outcomes
            if outcome.order.stage in ("probe", "tune") or outcome is self.study.default
        ]
        return self.total_s - costs.STAGE_S * self.stages - sum(map(self._spent_s, spent))

    def search_left_s(self, possible_winners: Sequence[Cell]) -> float:
        """What may be spent on these cells, if any of them might then have to be confirmed."""
        reserve_s = RESERVED_FINALISTS * self.work.rounds * self.confirm_round_s(self.work.default)
        for cell in possible_winners:
            reserve_s = max(reserve_s, LEAST_CONFIRM_ROUNDS * self.confirm_round_s(cell))
        trials = [outcome for outcome in self.study.outcomes if outcome.order.stage == "tune"]
        promised_s = LEAST_SEARCH_SHARE * self.total_s - sum(map(self._spent_s, trials))
        return max(self.left_s - reserve_s, promised_s)

    def cost_s(self, cell: Cell, rounds: int = 1) -> float:
        """What it takes to bring a cell to that many rounds."""
        if known := self.study.find(cell, "matrix", "tune"):
            return max(0, rounds - len(known.rounds)) * self.warm_round_s(cell)
        start = start_cost(cell.settings)
        return rounds * self.warm_round_s(cell) + start.cold_s - start.warm_s

    def confirm_round_s(self, cell: Cell) -> float:
        longer_s = 0.0
        if self.study.target.stays_alive:  # otherwise a turn is a whole run, at every stage
            longer_s = max(0.0, CONFIRM_TURNS * CONFIRM_TURN_S - 2 * self.work.seconds)
        return self.warm_round_s(cell) + longer_s

    def warm_round_s(self, cell: Cell) -> float:
        """One more round, at the price that the cell has shown if it has run."""
        start = start_cost(cell.settings)
        if known := self.study.find(cell, "matrix", "tune"):
            first_s, *later_s = (found.elapsed_s for found in known.rounds)
            if start.cold_s:  # the first round filled the cache
                first_s = self.round_s + (first_s - self.round_s) * start.warm_s / start.cold_s
            return statistics.median([first_s, *later_s]) + costs.JOB_OVERHEAD_S
        crowding = costs.crowding(self.work, cell, self.study.machine.usable)
        return self.round_s * crowding + start.warm_s

    def _spent_s(self, outcome: Outcome) -> float:
        if not outcome.ok:  # the next run tries it again; a fixed price keeps the plan the same
            return self.cost_s(outcome.cell)
        return outcome.elapsed_s + costs.JOB_OVERHEAD_S * len(outcome.rounds)
