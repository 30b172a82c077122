"""One short round of some cells side by side: rehearsed if the work can be, and else in steps."""

from collections.abc import Sequence
from dataclasses import replace

from corewise.analyse.objections import lossy_parts, objection
from corewise.analyse.ranking import score
from corewise.analyse.study import Outcome
from corewise.analyse.whole_job import WholeJob
from corewise.records.cells import Cell
from corewise.records.orders import Order
from corewise.tune import rehearsals
from corewise.tune.bench import Bench

# How far one trial's lead may be off, as a logarithm: of a rehearsal, and of a few short turns.
REHEARSED_NOISE, STEPPED_NOISE = 0.04, 0.09
# However little of the budget is left, a group may take as long as this many usual rounds.
LEAST_PATIENCE_ROUNDS = 5
# Two turns are good to about 15%, so a trial with less of today's speed than this has lost.
LOST_UNDER = 0.75


class Trials:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.work, self.groups = bench, bench.work, 0
        self.job = bench.study.rehearsal if WholeJob(bench.study).is_mapped else None
        self.noise = REHEARSED_NOISE if self.job else STEPPED_NOISE

    def can_time(self, cell: Cell) -> bool:
        return self.job is None or rehearsals.can_time(self.job, self.work, cell)

    def gains(self, cells: Sequence[Cell]) -> dict[Cell, float]:
        """Over today's run; 0 for a cell that failed or is barred."""
        self.groups += 1
        asked = [cell for cell in dict.fromkeys(cells) if cell != self.work.default]
        if self.job:
            found = rehearsals.screen(self.bench, asked, self.groups)
            return {self.work.default: 1.0} | {one.cell: self._score(one) for one in found}
        return {self.work.default: 1.0} | self._in_steps(asked)

    def _in_steps(self, cells: Sequence[Cell]) -> dict[Cell, float]:
        """They meet one thread, as the matrix's cells do. One of those is not timed again."""
        bench, budget, default = self.bench, self.bench.budget, self.bench.study.default
        assert default
        known = {one.cell: one for one in bench.study.stage("matrix")}
        gains = {cell: self._score(known[cell]) for cell in cells if cell in known}
        # A trial that hangs, or compiles for minutes, must not eat what the final rounds need.
        patience_s = max(budget.left_s, LEAST_PATIENCE_ROUNDS * budget.round_s)
        trial = Order(default.cell, "tune", 1, patience_s, bar=LOST_UNDER * default.ratio.value)
        orders = [bench.next_round(replace(trial, cell=one)) for one in cells if one not in known]
        bench.measure(orders, patience_s)
        for outcome in bench.outcomes_of(orders):
            gains[outcome.cell] = self._score(outcome, latest=1)
        return {cell: gain / score(default, self.work).value for cell, gain in gains.items()}

    def _score(self, outcome: Outcome, latest: int = 0) -> float:
        if not outcome.ok:
            return 0.0
        barred = objection(outcome, self.bench.target)
        is_second_answer = lossy_parts(outcome.cell).difference(self.work.goal.allow)
        if barred and not (barred.can_be_allowed and is_second_answer):
            return 0.0
        if self.job and outcome.own.exports:
            return WholeJob(self.bench.study).trial_gain(outcome).value
        return score(replace(outcome, rounds=outcome.rounds[-latest:]), self.work).value
