"""The search for a script: try the mix that its profile points to, vary it, and prove the best.

Every trial is a rehearsal of the patched copy, in turns with the original, so each figure is the
whole job's.
"""

from collections.abc import Sequence

from corewise.analyse.objections import objection
from corewise.analyse.ranking import WORTH_A_CHANGE, score
from corewise.analyse.study import Outcome
from corewise.changes import start_cost
from corewise.changes.base import Odds
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS
from corewise.tune import proof
from corewise.tune.bench import Bench
from corewise.tune.bets import LAYOUT, Bets, Mix, Move, cell_of, toggled
from corewise.tune.budget import Budget
from corewise.tune.costs import COMPILING_S, MOST_IN_HEAT, usual_script_budget_s

# A change is dropped unless the mix is this much slower without it. One trial is good to about 4%.
ADDS_NOTHING_FROM = 0.97
# What other threads gain swings from minute to minute, which makes a small gain hard to prove.
WORTH_OTHER_THREADS = 1.12
# A second answer must be this far ahead of the exact one to be worth other results.
WORTH_OTHER_RESULTS = 1.1
# Final rounds that the trials leave room for.
RESERVED_ROUNDS = 4
# Compiling can pay only in a job that is this many times as long as the compiling.
REPAID_BY = 3


class ScriptSearch:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.work = bench, bench.work
        self.bets = Bets(bench.study)
        assert bench.study.rehearsal
        self.job = bench.study.rehearsal
        self.gains: dict[Mix, float] = {}
        """Of each mix that was tried, in its latest heat; 0 if it failed."""
        self.heats = 0
        usual_s = usual_script_budget_s(self.work.profile)
        self.kept_back_s = min(COMPILING_S, max(0.0, self.work.goal.budget_s - usual_s))

    def run(self) -> None:
        moves = [
            move for move in self.bets.exact() if proof.can_time(self.job, self.work, move.cell)
        ]
        lossy = [move for move in self.bets.lossy() if move not in moves]
        mix: Mix = frozenset()
        for move in reversed(moves):
            mix = toggled(mix, move) if move.odds is not Odds.LONG else mix
        while (varied := self._vary(mix, moves, lossy)) is not None:
            mix = varied
        ahead = any(one.intersection(lossy) for one in self.gains)
        second = self._second_answer(mix, lossy) if ahead else None
        compiled = self._compiled(mix)
        if compiled and self._prove(compiled, None):
            return
        self.kept_back_s = 0.0 if compiled else self.kept_back_s
        needed_s = LEAST_USEFUL_ROUNDS * proof.round_s(self.bench.study, 1)
        if self.gains.get(mix, 1.0) < 1 and Budget(self.bench.study).left_s < needed_s:
            mix = frozenset()  # what lost its trial is not worth overrunning the budget for
        self._prove(mix, second)

    def _vary(self, mix: Mix, moves: Sequence[Move], lossy: Sequence[Move]) -> Mix | None:
        """One heat of the mix and its neighbours. Returns the next mix, or None at the end."""
        is_broken = self.gains.get(mix, 1.0) < 1 / WORTH_A_CHANGE
        doubtful = [one for one in moves if one in mix and (one.odds is not Odds.SURE or is_broken)]
        own = [frozenset({move}) for move in moves if move.slot.startswith("diff ")]
        asked = [*doubtful, *(move for move in moves if move not in mix)]
        # One trial of a move is enough, unless the mix around it has failed.
        asked = [move for move in asked if is_broken or not self._was_varied(move)]
        asked[len(doubtful) : len(doubtful)] = () if self.heats else lossy
        trials = [
            one for one in (*own, *(toggled(mix, move) for move in asked)) if one not in self.gains
        ]
        trials = list(dict.fromkeys(trials))[: self._room(mix, is_broken) - 1]
        if mix in self.gains and not trials:
            return None
        self._try([mix, *trials])
        tried = [move for move in asked if toggled(mix, move) in trials and move not in lossy]
        if not self.gains[mix]:
            exact = [one for one in (mix, *trials) if one.isdisjoint(lossy)]
            return max(exact, key=self.gains.__getitem__)
        better = mix
        for move in sorted(tried, key=lambda one: self.gains[toggled(mix, one)]):
            least = WORTH_OTHER_THREADS if move.slot == LAYOUT else WORTH_A_CHANGE
            bar = ADDS_NOTHING_FROM if move in mix else least
            if self.gains[toggled(mix, move)] >= bar * self.gains[mix]:
                better = better - {move} if move in mix else toggled(better, move)
                self.gains.setdefault(better, self.gains[toggled(mix, move)])
        return better

    def _was_varied(self, move: Move) -> bool:
        return any(toggled(one, move) in self.gains for one in self.gains if self.gains[one])

    def _room(self, mix: Mix, is_broken: bool) -> int:
        """How many trials the next heat may have. The first gets a few, whatever they cost."""
        budget = Budget(self.bench.study)
        reserved_s = RESERVED_ROUNDS * proof.round_s(self.bench.study, 1)
        spare_s = budget.left_s - self.kept_back_s - (reserved_s / 2 if is_broken else reserved_s)
        room = int(spare_s / proof.trial_s(self.bench.study)) - 1
        likely = sum(move.odds is Odds.LIKELY for move in mix)
        return max(1 if self.heats else 1 + min(2, likely), min(room, MOST_IN_HEAT))

    def _try(self, mixes: Sequence[Mix]) -> None:
        self.heats += 1
        cells = {mix: self._cell(mix) for mix in mixes}
        asked = [cell for cell in dict.fromkeys(cells.values()) if cell != self.work.default]
        found = proof.screen(self.bench, asked, self.heats)
        for mix, cell in cells.items():
            self.gains[mix] = self._gain(found[cell]) if cell in found else 1.0

    def _gain(self, outcome: Outcome) -> float:
        if not outcome.ok:
            return 0.0
        barred = objection(outcome, self.bench.target)
        return 0.0 if barred and not barred.to_allow else score(outcome, self.work).value

    def _cell(self, mix: Mix) -> Cell:
        return cell_of(mix, self.work.python)

    def _second_answer(self, mix: Mix, lossy: Sequence[Move]) -> Mix | None:
        """The exact mix with the lossy move that added most to the mix in its trial."""
        added = {
            move: self.gains[one] / (self.gains.get(one - {move}) or 1)
            for one in self.gains
            for move in one.intersection(lossy)
        }
        best = max(added, key=added.__getitem__)
        return toggled(mix, best) if added[best] >= WORTH_OTHER_RESULTS else None

    def _compiled(self, mix: Mix) -> Mix | None:
        after_s = self.job.seconds / (self.gains.get(mix) or 1)
        for move in self.bets.costly():
            cost = start_cost(move.cell.settings)
            needed_s = cost.cold_s + RESERVED_ROUNDS * proof.round_s(self.bench.study, 1)
            if after_s < REPAID_BY * cost.cold_s or Budget(self.bench.study).left_s < needed_s:
                continue
            self._try([compiled := toggled(mix, move)])
            if self.gains[compiled] > WORTH_A_CHANGE * (self.gains.get(mix) or 1):
                self.kept_back_s = 0.0
                return compiled
        return None

    def _prove(self, mix: Mix, second: Mix | None) -> bool:
        cells = [self._cell(one) for one in (mix, second) if one]
        return proof.prove(self.bench, cells, self.kept_back_s)
