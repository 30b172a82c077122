"""The tuner's seconds, from the start of the run to its report.

Each round stores the time that it took and the time since the job before it. So what is left
follows from the clock, and yet a second run, which reads the same rounds, finds the same.
"""

import math
import statistics
from collections.abc import Sequence

from corewise.analyse.study import Study
from corewise.analyse.whole_job import WholeJob
from corewise.changes import replaces_kernels, start_cost
from corewise.config.cells import copies_in_memory
from corewise.measure.pace import Pace
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS, Order
from corewise.tune import costs

# The rest is for a last round that takes longer than those before it.
USABLE_SHARE = 0.96
# Measured on 2 cores: Snakemake's start, and the search job's.
OPENING_S = 3.0
# The values of a sweep share the start, the survey and the report, and each may have few seconds.
MOST_FIXED_SHARE = 0.3
# However costly confirmation looks, the search itself gets this much.
LEAST_SEARCH_SHARE = 0.25
# What is set aside for final rounds while searching; a fourth halves what Student's t adds.
RESERVED_CONFIRM_ROUNDS = 4
# A script gets the diagnosis's first changes, if those take no more than this share.
LEAST_TRIALS = 3
MOST_FIRST_TRIALS_SHARE = 0.35
# If four would take more of the budget than this, three are set aside.
DEAR_FINALS_SHARE = 0.3
# For the lead-ins, and for sides that hinder one another as they start.
SLACK = 1.2


class Budget:
    def __init__(self, study: Study) -> None:
        self.study, self.work = study, study.work
        rounds = study.default.rounds if study.default else []
        self.round_s = statistics.median(found.elapsed_s + found.overhead_s for found in rounds)
        budget_s = self.work.goal.budget_s
        survey_s = self.work.profile.survey_s or self.work.profile.startup_s
        fixed_s = OPENING_S + survey_s + costs.REPORT_S + costs.CHARTS_S
        self.total_s = USABLE_SHARE * budget_s - min(fixed_s, MOST_FIXED_SHARE * budget_s)

    @property
    def left_s(self) -> float:
        """Other cells of the user's matrix are not the tuner's to pay for."""
        spent = [
            o for o in self.study.outcomes if o.order.shares_a_baseline or o is self.study.default
        ]
        aside = [outcome for outcome in self.study.aside if not outcome.order.is_comparison]
        spent_s = sum(outcome.elapsed_s for outcome in (*spent, *aside))
        is_mapped = WholeJob(self.study).is_mapped
        if not is_mapped and all(outcome.order.stage != "endurance" for outcome in aside):
            spent_s += costs.long_run_s(self.study.target, self.study.machine.usable)
        return self.total_s - spent_s

    def search_left_s(self, possible_winners: Sequence[Cell]) -> float:
        """What may be spent on these cells, if any of them might then have to be confirmed."""
        rounds = min(self.work.rounds, RESERVED_CONFIRM_ROUNDS)
        finalists = [self.work.default, *possible_winners]
        round_s = max(self.final_round_s([cell]) for cell in finalists)
        if rounds * round_s > DEAR_FINALS_SHARE * self.total_s:
            rounds = min(rounds, LEAST_USEFUL_ROUNDS)
        reserve_s = rounds * round_s
        searched_s = sum(outcome.elapsed_s for outcome in self.study.stage("tune"))
        promised_s = LEAST_SEARCH_SHARE * self.total_s - searched_s
        return max(self.left_s - reserve_s, min(promised_s, self.left_s))

    def trial_s(self, cell: Cell) -> float:
        """One more round of it in a heat, at the price that trials have shown."""
        rounds = [found for o in self.study.stage("tune") if o.ok for found in o.rounds]
        prices = [found.elapsed_s + found.overhead_s for found in rounds] or [self.round_s]
        price_s = statistics.median(prices) + start_cost(cell.settings).cold_s
        # Alone in its heat, a script's trial pays for a baseline too.
        return 2 * price_s if self.study.target.is_program and rounds else price_s

    def side_s(self) -> float:
        """For a script's side whose imports an earlier trial has paid for."""
        order = Order(self.work.default, "probe", 1)
        return SLACK * self.study.target.round_seconds(order, cores=math.inf) / 2

    def heat_s(self, cells: Sequence[Cell]) -> float:
        """For one trial of each, as far as the fewest final rounds can spare it."""
        if not cells:
            return 0.0
        order = Order(cells[0], "tune", 1)
        side_s = SLACK * self.study.target.round_seconds(order, cores=math.inf) / 2
        spare_s = self.left_s - LEAST_USEFUL_ROUNDS * self.final_round_s(cells[:1])
        if not self.study.stage("tune"):
            first_s = (1 + LEAST_TRIALS) * side_s
            spare_s = max(spare_s, min(first_s, MOST_FIRST_TRIALS_SHARE * self.total_s))
        return min(spare_s, (1 + len(cells)) * side_s)

    def final_round_s(self, cells: Sequence[Cell]) -> float:
        """One final round of these together: as measured, or else as `default`'s rounds suggest."""
        known = [o for o in self.study.stage("confirm") if o.cell in cells]
        if known:
            return sum(outcome.elapsed_s / len(outcome.rounds) for outcome in known)
        work, sides = self.work, 1 + len(cells)
        if work.profile.steps:
            return sides / 2 * self._script_round_s()
        total_s = sides * self.round_s / 2 + sum(map(self._warm_start_s, cells))
        if not self.study.target.is_program:  # a program's turn is a whole run, at every stage
            pace = Pace.of(work, Order(work.default, "confirm", 1))
            total_s += SLACK * sides * (max(pace.seconds, 2 * pace.turn_s) - work.seconds)
        if self.study.default and self.study.default.is_forked:
            has_processes = [copies_in_memory(cell, work.today) > 1 for cell in cells]
            imports = sides + sum(has_processes) / 2  # workers share a forkserver's, in part
            total_s += SLACK * work.profile.import_s * max(1, imports / self.study.machine.usable)
        return total_s

    def _script_round_s(self) -> float:
        """By its survey, and by the slower start and steps that `default`'s rounds may have had."""
        profile, default = self.work.profile, self.study.default
        round_s = self.study.target.round_seconds(Order(self.work.default, "confirm", 1), math.inf)
        if default is None:
            return SLACK * round_s
        # Those rounds had sides that hindered one another, so the slack does not come on top.
        slower_start = (default.startup_s or 0) / profile.startup_s
        return round_s * max(SLACK, slower_start, default.own.latency_p50_s / profile.step_s)

    def _loading_s(self) -> float:
        """What loading an export adds to a start, by the trial that waited least for it."""
        trials = [o for o in self.study.stage("tune") if o.ok and replaces_kernels(o.cell.settings)]
        extra_s = [(o.own.startup_s() or 0) - (o.baseline.startup_s() or 0) for o in trials]
        return max(0.0, min(extra_s, default=0.0))

    def _warm_start_s(self, cell: Cell) -> float:
        """What an export or compiling adds once its cache is filled, by what the trials took."""
        if replaces_kernels(cell.settings):
            return self._loading_s() * copies_in_memory(cell, self.work.today)
        start = start_cost(cell.settings)
        known = self.study.find(cell, "matrix", "tune")
        if known is None or not start.cold_s:
            return start.warm_s
        return max(0.0, known.rounds[0].elapsed_s - self.round_s) * start.warm_s / start.cold_s
