"""What to measure next, given all that has been measured: probes, the tuner's steps, confirmation.

The answer depends on the stored rounds alone, so a second run asks for the same cells again.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from corewise.analyse import diagnosis, ranking
from corewise.analyse.study import Study
from corewise.plan import pace, tuner
from corewise.plan.cells import Cell, Order

STEP_NAMES = ("", "probe", *(step.name for step in tuner.STEPS), "duel", "confirm")
# Of a tuner's budget: the most for probes, and the least for the search itself.
PROBE_SHARE = 0.15
SEARCH_SHARE = 0.35
BUDGET_MARGIN = 0.95
LEAST_CONFIRM_ROUNDS = 3
# A smaller lead often drowns in the noise, so what is left of the budget goes to its proof.
SMALL_GAIN = 1.5
# A duel starts the leader's workers twice, where a trial starts them once and one thread.
DUEL_COST = 1.2


class Budget:
    """The tuner's seconds. They cover `default`, the probes, the trials and the confirmation."""

    def __init__(self, study: Study) -> None:
        self.study, self.work = study, study.work
        rounds = study.default.rounds if study.default else []
        self.round_s = statistics.median(r.elapsed_s for r in rounds) + pace.JOB_OVERHEAD_S
        self.total_s = BUDGET_MARGIN * self.work.goal.budget_s

    def spent_s(self, *stages: str) -> float:
        # What did not run is tried again by the next run; a fixed price keeps the plan the same.
        return sum(
            o.elapsed_s + pace.JOB_OVERHEAD_S * len(o.rounds) if o.ok else self.cost_s(o.cell)
            for o in self.study.outcomes
            if o.order.stage in stages
            and (o.order.stage != "matrix" or o.cell == self.work.default)
        )

    @property
    def left_s(self) -> float:
        stages_s = pace.STAGE_S * len(STEP_NAMES)
        return self.total_s - stages_s - self.spent_s("matrix", "probe", "tune")

    def search_left_s(self, hopefuls: Sequence[Cell]) -> float:
        """What may be spent on these cells, if any of them might then have to be confirmed."""
        reserve_s = 1.6 * self.work.rounds * self.confirm_round_s(self.work.default)
        for cell in hopefuls:
            reserve_s = max(reserve_s, LEAST_CONFIRM_ROUNDS * self.confirm_round_s(cell))
        return max(self.left_s - reserve_s, SEARCH_SHARE * self.total_s - self.spent_s("tune"))

    def cost_s(self, cell: Cell, rounds: int = 1) -> float:
        if known := self.study.find(cell, "matrix", "tune"):
            return max(0, rounds - len(known.rounds)) * self.warm_round_s(cell)
        cold_s = (pace.COMPILE_S - pace.RECOMPILE_S) * ("compile" in cell.options)
        return rounds * self.warm_round_s(cell) + cold_s

    def confirm_round_s(self, cell: Cell) -> float:
        longer_s = 0 if self.work.command else 4.3 * pace.CONFIRM_TURN_S - 2 * self.work.seconds
        return self.warm_round_s(cell) + max(0, longer_s)

    def warm_round_s(self, cell: Cell) -> float:
        """One more round, at the price that the cell has shown if it has run."""
        compiles = "compile" in cell.options
        if known := self.study.find(cell, "matrix", "tune"):
            took_s = [found.elapsed_s for found in known.rounds]
            if compiles:  # the first round filled the cache
                took_s[0] -= (took_s[0] - self.round_s) * (1 - pace.RECOMPILE_S / pace.COMPILE_S)
            return statistics.median(took_s) + pace.JOB_OVERHEAD_S
        crowding = pace.crowding(self.work, cell, self.study.machine.usable)
        return self.round_s * crowding + pace.RECOMPILE_S * compiles


def _space(study: Study) -> tuner.Space:
    work, machine = study.work, study.machine
    room_mb = min(work.goal.max_memory_mb or math.inf, 0.8 * machine.memory_mb or math.inf)
    # Copies share their libraries, so each needs less than the first. The rounds will tell.
    each_mb = 0.4 * ((study.default.own.memory_mb if study.default else None) or 1)
    today = work.today
    if study.default and (loaders := study.default.own.records[0].loader_workers):
        # They may come from the workload's own "loader", and a trial without them would only lose.
        threads = study.default.own.read_back.pools.get("torch", 1)
        today = Cell.of(
            "", "dataloader", loaders, **{"threads_per_worker": threads, **today.options}
        )
    return tuner.Space(
        python=work.python,
        profile=work.profile,
        today=today,
        cores=max(1, int(machine.usable_physical)),
        allocators=tuple(sorted(machine.allocators, reverse=True)),
        fast_bfloat16=machine.fast_bfloat16,
        for_latency=work.goal.goal == "latency",
        causes=tuple(cause.cause for cause in diagnosis.diagnose_study(study)),
        most_copies=int(min(room_mb / each_mb, 1 << 30)),
    )


def _scores(study: Study) -> tuner.Scores:
    ran = [outcome for outcome in study.cells if outcome.ok]
    return tuner.Scores(
        tried=frozenset(outcome.cell for outcome in study.cells),
        of={outcome.cell: ranking.score(outcome, study.work).value for outcome in ran},
        barred=frozenset(o.cell for o in ran if ranking.objection(o, study.work)),
    )


def _probes(study: Study) -> list[Order]:
    work, cells = study.work, diagnosis.probes(study)
    if not work.goal.tune:
        return [Order(cell, "probe", work.rounds, "probe") for cell in cells]
    budget, rounds = Budget(study), min(work.rounds, tuner.RACE_ROUNDS)
    affordable = int(PROBE_SHARE * budget.total_s / (rounds * budget.round_s))
    return [Order(cell, "probe", rounds, "probe") for cell in cells[:affordable]]


def _trials(study: Study, step: tuner.Step) -> list[Order]:
    budget, space, scores = Budget(study), _space(study), _scores(study)
    left_s = budget.search_left_s(step.propose(space, scores))
    cells = tuner.choose(step, space, scores, left_s, budget.cost_s)
    # A trial that hangs, or compiles for minutes, must not eat what confirmation needs.
    patience_s = max(left_s, 5 * budget.round_s)
    return [Order(cell, "tune", step.rounds, step.name, patience_s) for cell in cells]


def _duels(study: Study) -> list[Order]:
    first = ranking.leader(ranking.candidates(study), study.work)
    if first is None:
        return []
    budget, rounds = Budget(study), tuner.RACE_ROUNDS
    left_s = budget.search_left_s([first.cell])
    affordable = max(0, int(left_s / (rounds * DUEL_COST * budget.warm_round_s(first.cell))))
    cells = tuner.challengers(_space(study), first.cell)[:affordable]
    return [Order(cell, "tune", rounds, "duel", left_s, leader=first.cell) for cell in cells]


def _confirmations(study: Study) -> list[Order]:
    work, cells = study.work, ranking.finalists(study)
    if not work.goal.tune:
        return [Order(cell, "confirm", work.rounds, "confirm") for cell in cells]
    budget, orders = Budget(study), list[Order]()
    left_s, least = budget.left_s, min(work.rounds, LEAST_CONFIRM_ROUNDS)
    for cell in cells:
        rounds = min(work.rounds, int(left_s / budget.confirm_round_s(cell)))
        if rounds >= least or not orders:
            orders.append(Order(cell, "confirm", max(least, rounds), "confirm"))
            left_s -= orders[-1].rounds * budget.confirm_round_s(cell)
    if not orders or ranking.expected_gain(study) >= SMALL_GAIN:
        return orders
    # The count is fixed beforehand: adding rounds until a gain shows would prove false ones.
    spare = int(left_s / sum(budget.confirm_round_s(order.cell) for order in orders))
    extra = max(0, min(spare, work.rounds))
    return [replace(order, rounds=order.rounds + extra) for order in orders]


def next_orders(study: Study, so_far: Sequence[Order]) -> list[Order]:
    """The next step that has anything to measure; empty when the work is done."""
    if study.default is None or study.uses_gpu:
        return []
    reached = max(STEP_NAMES.index(order.step) for order in so_far)
    tuning = {step.name: step for step in tuner.STEPS if study.work.goal.tune}
    for name in STEP_NAMES[reached + 1 :]:
        orders = _trials(study, tuning[name]) if name in tuning else []
        if name == "duel" and tuning:
            orders = _duels(study)
        # One round gives no interval, so it can neither confirm a cause nor prove a gain.
        if name in ("probe", "confirm") and study.work.rounds > 1:
            orders = _probes(study) if name == "probe" else _confirmations(study)
        if orders:
            return [order.placed(study.work) for order in orders]
    return []
