"""The tuner's seconds, from the start of the run to its report.

Each round stores the time that it took and the time since the job before it. So what is left
follows from the clock, and yet a second run, which reads the same rounds, finds the same.
"""

import statistics
from collections.abc import Sequence

from corewise.analyse.study import Study
from corewise.analyse.whole_job import WholeJob
from corewise.changes import start_cost
from corewise.records.cells import Cell
from corewise.records.orders import LOOKS, Order
from corewise.tune import costs

# The rest is for a last round that takes longer than those before it.
USABLE_SHARE = 0.96
# Measured on 2 cores: Snakemake's start, and the search job's.
OPENING_S = 3.0
# The values of a sweep share the start, the survey and the report, and each may have few seconds.
MOST_FIXED_SHARE = 0.3
# Of the time that a script's map took after its imports, for one side of a trial or a final round.
TRIAL_SHARE, FINAL_SHARE = 0.4, 0.8
# For the lead-ins, and for sides that hinder one another as they start.
SLACK = 1.2


class Budget:
    def __init__(self, study: Study) -> None:
        self.study, self.work = study, study.work
        rounds = study.default.rounds if study.default else []
        self.round_s = statistics.median(found.elapsed_s + found.overhead_s for found in rounds)
        self.job = study.rehearsal if WholeJob(study).is_mapped else None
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
        if all(outcome.order.stage != "endurance" for outcome in aside):
            spent_s += costs.long_round_s(self.study.target, self.study.machine.usable)
        return self.total_s - spent_s

    @property
    def trial_s(self) -> float:
        """For one side of a group: as trials have shown, or else as the first runs suggest."""
        rounds = [found for one in self.study.stage("screen", "tune") for found in one.rounds]
        if rounds:
            return statistics.median(found.elapsed_s + found.overhead_s for found in rounds)
        return 1 + TRIAL_SHARE * self.job.ran_s if self.job else self.round_s / 2

    def final_round_s(self, cells: Sequence[Cell]) -> float:
        """For one round of these together."""
        if self.job:
            return self.job.imports_s + (1 + len(cells)) * (1 + FINAL_SHARE * self.job.ran_s)
        order = Order(self.work.default, "confirm", LOOKS[0])
        alone_s = SLACK * self.study.target.round_seconds(order, self.study.machine.usable)
        warm_s = sum(start_cost(cell.settings).warm_s for cell in cells)
        return (1 + len(cells)) / 2 * max(alone_s, self.round_s) + warm_s
