"""The search, from the matrix's rounds to a proven change. It reads from top to bottom.

It depends on the rounds alone, so a second run asks for the same cells and finds them stored.
"""

import math
import statistics
from collections.abc import Sequence

from corewise.analyse.effort import equals_today
from corewise.analyse.ranking import WORTH_A_CHANGE
from corewise.analyse.steadiness import idle_runs
from corewise.analyse.ties import CLOSE_SHARE
from corewise.analyse.whole_job import WholeJob
from corewise.changes import start_cost
from corewise.changes.base import Odds
from corewise.records.orders import LEAST_USEFUL_ROUNDS, Order
from corewise.tune import finals, looks, probes, rehearsals
from corewise.tune.bench import Bench
from corewise.tune.costs import COMPILING_S, MOST_IN_GROUP, usual_script_budget_s
from corewise.tune.finalists import finalists
from corewise.tune.moves import LAYOUT, Mix, Move, Moves, toggled, with_slots_of
from corewise.tune.trials import Trials

# A rival that is this far ahead in one trial is no luck, and shifts what the other moves can gain.
CLEAR_WIN = 1.2
# A move that halves the speed is not tried again on another mix.
HOPELESS = 0.5
# Four trials halve the noise of one. A lead that they leave in doubt is too small to matter.
MOST_TRIALS = 4
# The first group asks about this many likely moves, whatever that costs.
LEAST_RIVALS = 2
# A second answer must be this far ahead of the exact one to be worth other results.
WORTH_OTHER_RESULTS = 1.1
# Final rounds that the trials leave room for. A fourth halves what Student's t adds to an interval.
RESERVED_ROUNDS = 4
# Compiling can pay only in a job that is this many times as long as the compiling.
REPAID_BY = 3
# Stands for the gain of a mix that failed, so that any other is far ahead of it.
FAILED = 1e-3


def search(bench: Bench) -> None:
    work = bench.work
    if work.against:
        _compare(bench)
    if work.goal.tune or (work.only_inspects and not work.is_compared):
        bench.measure(rehearsals.the_map(bench.study))
    if bench.study.default is None or bench.study.uses_gpu or idle_runs(bench.study):
        return
    while bench.measure(looks.for_the_matrix(bench.study)):
        pass
    is_rehearsed = WholeJob(bench.study).is_mapped
    # One round gives no interval, so it can neither confirm a cause nor prove a gain.
    has_intervals = work.rounds > 1 or is_rehearsed
    if has_intervals and not is_rehearsed:
        bench.measure(probes.orders(bench.study))
    if work.goal.tune:
        tuner = Tuner(bench)
        tuner.race()
        if has_intervals:
            tuner.prove()
    elif has_intervals and (cells := finalists(bench.study)):
        bench.measure(rehearsals.the_map(bench.study))
        finals.prove(bench, cells)


def _compare(bench: Bench) -> None:
    """A script's results are compared to its last line; with `prove`, so is its time."""
    work = bench.work
    if work.proves or (work.finds_steps and bench.study.compared and bench.study.compared.ok):
        bench.measure(rehearsals.the_map(bench.study, "map other"))
    other = bench.study.rehearsal_of("map other")
    if other and not other.failure:
        finals.take_rounds(bench, rehearsals.first_round(bench, [work.default], "prove"))
    elif work.proves:  # nothing can vouch for its results, but whole runs still have a time
        bench.measure([Order(work.default, "compare", work.rounds)])
    while bench.measure(looks.for_a_comparison(bench.study)):
        pass


class Tuner:
    """Starts from the mix of moves that the profile points to, and races it against its rivals.

    A rival is the mix with one move more or less. It is timed in the same group as the mix.
    """

    def __init__(self, bench: Bench) -> None:
        self.bench, self.work = bench, bench.work
        self.moves, self.trials = Moves(bench.study), Trials(bench)
        self.cheap = [move for move in self.moves.cheap() if self.trials.can_time(move.cell)]
        self.mix: Mix = frozenset()
        for move in reversed(self.cheap):
            self.mix = self.mix if move.odds is Odds.LONG else toggled(self.mix, move)
        self.gains: dict[Mix, float] = {}
        """Over today's run, in the latest trial of each."""
        self.leads: dict[Mix, list[float]] = {}
        """Each rival's speed over the present mix's, trial by trial."""
        self.added: dict[Move, float] = {}
        """The latest lead of a rival that added this move, on any mix."""
        self.settled: set[Move] = set()
        """They have been raced, and the mix has had no clear win since."""
        self.abandoned: set[Mix] = set()
        spare_s = self.work.goal.budget_s - usual_script_budget_s(self.work.profile)
        self.for_compiling_s = min(COMPILING_S, max(0.0, spare_s))

    def race(self) -> None:
        while True:
            while (rivals := self._open_rivals()[: self._room()]) or self.mix not in self.gains:
                self._race_once(rivals)
                best = max(self._winners(), key=self._lead, default=None)
                if best is not None and self._lead(best) >= CLEAR_WIN:
                    self._move_to(best)
                    self.settled.clear()
            if not self._winners():
                return
            self.settled.update(move for rival in self.leads for move in rival ^ self.mix)
            self._move_to(self._with_all_winners())

    def prove(self) -> None:
        """The best of many trials is partly luck, so the gain comes from new rounds."""
        if compiled := self._compiled():
            self.for_compiling_s = 0.0
            if finals.prove(self.bench, [self.moves.cell(compiled)]):
                return
        study, cell = self.bench.study, self.moves.cell(self.mix)
        is_late = self.bench.budget.left_s < LEAST_USEFUL_ROUNDS * self._final_round_s(self.mix)
        gain = self.gains.get(self.mix, 1.0)
        # What lost its trial is not worth overrunning the budget for.
        has_lost = gain == FAILED or (gain < 1 and is_late)
        cells = [] if has_lost or cell == self.work.default or equals_today(study, cell) else [cell]
        if not self.moves.is_rehearsed:
            cells = finalists(study, cells)
        elif second := self._second_answer():
            cells.append(self.moves.cell(second))
        finals.prove(self.bench, cells, self.for_compiling_s)

    def _open_rivals(self) -> list[Mix]:
        """Those that need a trial, the least known first."""
        mix, is_broken = self.mix, self._is_broken
        doubted = [m for m in self.cheap if m in mix and (m.odds is not Odds.SURE or is_broken)]
        others = [m for m in self.cheap if m not in mix and self.added.get(m, 1) >= HOPELESS]
        others.sort(key=lambda move: move in self.added)
        asked = [move for move in (*doubted, *others) if move not in self.settled]
        rivals = [frozenset({move}) for move in asked if move.is_users_diff]
        if self.gains.get(mix, 1.0) < 1 / CLEAR_WIN:  # several of its moves may be at fault
            rivals.append(frozenset())
        rivals += [toggled(mix, move) for move in asked]
        by_cell = {self.moves.cell(one): one for one in reversed([mix, *rivals])}
        new = [one for one in dict.fromkeys(rivals) if one != mix and one in by_cell.values()]
        unsettled = [one for one in new if one not in self.abandoned and self._is_open(one)]
        return sorted(unsettled, key=lambda rival: len(self.leads.get(rival, ())))

    def _is_open(self, rival: Mix) -> bool:
        count = len(self.leads.get(rival, ()))
        if count == 0 or count >= MOST_TRIALS or not self.moves.may_be_adopted(rival):
            return count == 0
        distance = abs(math.log(self._lead(rival) / self.moves.bar(self.mix, rival)))
        return distance < self.trials.noise / math.sqrt(count)

    def _room(self) -> int:
        """How many rivals the next group has time for, beside the mix and the baseline."""
        reserved_s = RESERVED_ROUNDS * self._final_round_s(self.mix) / (1 + self._is_broken)
        spare_s = self.bench.budget.left_s - self.for_compiling_s - reserved_s
        likely = sum(move.odds is Odds.LIKELY for move in self.mix)
        least = 0 if self.gains else min(LEAST_RIVALS, likely)
        return max(least, min(int(spare_s / self.bench.budget.trial_s) - 2, MOST_IN_GROUP - 1))

    def _race_once(self, rivals: Sequence[Mix]) -> None:
        cells = {mix: self.moves.cell(mix) for mix in (self.mix, *rivals)}
        gains = self.trials.gains(list(cells.values()))
        self.gains |= {mix: gains[cell] or FAILED for mix, cell in cells.items()}
        for rival in rivals:
            self.leads.setdefault(rival, []).append(self.gains[rival] / self.gains[self.mix])
            self.added |= dict.fromkeys(rival - self.mix, self._lead(rival))

    def _lead(self, rival: Mix) -> float:
        return statistics.geometric_mean(self.leads[rival])

    def _winners(self) -> list[Mix]:
        ran = [one for one in self.leads if self.gains[one] > FAILED]
        ahead = [one for one in ran if self._lead(one) >= self.moves.bar(self.mix, one)]
        # To give up several moves at once says nothing of each, so that takes a clear win.
        ahead = [one for one in ahead if one or len(self.mix) == 1 or self._lead(one) >= CLEAR_WIN]
        return list(filter(self.moves.may_be_adopted, ahead))

    def _with_all_winners(self) -> Mix:
        """Two moves may each add nothing only beside the other, so the whole gets a trial too."""
        winners, whole = sorted(self._winners(), key=self._lead), self.mix
        for rival in winners:
            whole = with_slots_of(whole, rival, rival ^ self.mix)
        # Another layout alters what every other move gains, so that is tried however late it is.
        has_new_layout = any(move.slot == LAYOUT for move in whole ^ self.mix)
        if has_new_layout and whole not in self.leads:
            self._race_once([whole])
        while whole not in winners and self._is_open(whole) and self._room():
            self._race_once([whole])
        least = CLOSE_SHARE * self.moves.bar(self.mix, whole)
        return winners[-1] if whole in self.leads and self._lead(whole) < least else whole

    def _move_to(self, mix: Mix) -> None:
        self.abandoned.add(self.mix)
        self.gains.setdefault(mix, self.gains[self.mix])
        self.mix = mix
        self.leads.clear()

    @property
    def _is_broken(self) -> bool:
        return self.gains.get(self.mix, 1.0) < 1 / WORTH_A_CHANGE

    def _final_round_s(self, mix: Mix) -> float:
        return self.bench.budget.final_round_s([self.moves.cell(mix)])

    def _compiled(self) -> Mix | None:
        """The mix with a move that takes long to start, if there is time for that and it wins."""
        job = self.bench.study.rehearsal if self.moves.is_rehearsed else None
        lasts_s = job.seconds / self.gains[self.mix] if job else math.inf
        for move in self.moves.costly():
            rival, cold_s = toggled(self.mix, move), start_cost(move.cell.settings).cold_s
            needed_s = cold_s + RESERVED_ROUNDS * self._final_round_s(rival)
            can_pay = lasts_s >= REPAID_BY * cold_s and self.bench.budget.left_s >= needed_s
            if can_pay and self.moves.cell(rival) != self.moves.cell(self.mix):
                self._race_once([rival])
        return max(self._winners(), key=self._lead, default=None)

    def _second_answer(self) -> Mix | None:
        """The mix with the move that adds most, of those that alter the results."""
        lossy = [move for move in self.added if not self.moves.may_be_adopted([move])]
        best = max(lossy, key=self.added.__getitem__, default=None)
        return toggled(self.mix, best) if best and self.added[best] >= WORTH_OTHER_RESULTS else None
