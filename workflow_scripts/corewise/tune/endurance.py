"""The last steps: whether a gain from short turns holds when the work runs on."""

import math

from corewise.analyse.doubts import RunsOut, suspicion
from corewise.analyse.steadiness import Steadiness
from corewise.analyse.study import Study
from corewise.changes import is_costly
from corewise.config.cells import make_cell
from corewise.measure.pace import NO_LEAD_IN_FROM_S
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS, Order
from corewise.tune.budget import Budget
from corewise.tune.costs import JOB_OVERHEAD_S, LONG_RUN_S, may_be_unsteady
from corewise.tune.steps import narrow_finals

# The baseline is to reach the cell's last step, but not at any price.
MOST_BASELINE_RUNS = 3.0
SLOWER_THAN_THOUGHT = 1.15
# With no budget, rounds over whole cycles may take this long: the final ones, and the matrix's.
MOST_FINALS_S = 240.0
MOST_MATRIX_S = 120.0
# And one round through a whole epoch.
MOST_EPOCH_S = 120.0


def first_look(study: Study, budget: Budget) -> list[Order]:
    """One cell alone, for long enough to fill a queue, drain a burst or meet a rare step."""
    seen, work = Steadiness(study), study.work
    odds = seen.at_odds
    winner = seen.winner if may_be_unsteady(study.target) else None
    chosen = odds[0] if odds else winner or seen.paused_in_turns
    if chosen is None or not study.target.stays_alive or work.profile.step_s >= NO_LEAD_IN_FROM_S:
        return []
    return [Order(_without_costly(chosen.cell), "endurance", 1, long_run_s=LONG_RUN_S)]


def second_look(study: Study, budget: Budget) -> list[Order]:
    seen = Steadiness(study)
    look, found = seen.first_look, suspicion(seen)
    if look is None or not look.ok or found is None or isinstance(found, RunsOut):
        return []
    gain = max((final.ratio.value for final in seen.finals), default=1.0)
    runs = min(MOST_BASELINE_RUNS, SLOWER_THAN_THOUGHT * max(1.0, gain))
    baseline_s = math.ceil(runs * LONG_RUN_S)
    order = Order(look.cell, "endurance", 1, long_run_s=LONG_RUN_S, baseline_run_s=baseline_s)
    return [order] if _allowance_s(study, budget, math.inf) >= _round_s(study, order) else []


def whole_cycles(study: Study, budget: Budget) -> list[Order]:
    """The final rounds again, and the matrix as far as there is time, each side over its cycle."""
    seen, work = Steadiness(study), study.work
    cycle = seen.cycle
    if cycle is None or not cycle.steps:
        return []
    rounds = min(work.rounds, LEAST_USEFUL_ROUNDS)

    def round_s(order: Order) -> float:
        return _round_s(study, order) + 2 * cycle.pause_s

    def within(allowed_s: float, cells: list[Cell], stage: str, has_looks: bool) -> list[Order]:
        orders = []
        for cell in dict.fromkeys(cells):
            order = Order(cell, stage, rounds, has_looks=has_looks, cycle_steps=cycle.steps)
            allowed_s -= rounds * round_s(order)
            if allowed_s >= 0:
                orders.append(order)
        return orders

    finals = sorted(seen.finals, key=lambda o: (o is not seen.winner, -o.ratio.value))
    cells = [outcome.cell for outcome in (*finals, seen.looked_at) if outcome]
    cells = [cell for cell in cells if cell != work.default]
    orders = within(_allowance_s(study, budget, MOST_FINALS_S), cells, "confirm", work.has_margin)
    if work.goal.tune:
        return orders
    ran = sorted((o for o in study.stage("matrix") if o.ok), key=lambda o: -o.ratio.value)
    return orders + within(MOST_MATRIX_S, [o.cell for o in ran], "matrix", has_looks=False)


def narrow_cycles(study: Study, budget: Budget) -> list[Order]:
    return narrow_finals(study, budget) if Steadiness(study).has_whole_cycles else []


def whole_epoch(study: Study, budget: Budget) -> list[Order]:
    """One round through the end of an epoch that the survey did not reach."""
    steps, winner = study.work.profile.steps, Steadiness(study).winner
    if not (winner and steps and steps.unseen_epoch):
        return []
    order = Order(winner.cell, "endurance", 1, cycle_steps=steps.unseen_epoch)
    needed_s = SLOWER_THAN_THOUGHT * _round_s(study, order)
    return [order] if needed_s <= _allowance_s(study, budget, MOST_EPOCH_S) else []


def _without_costly(cell: Cell) -> Cell:
    """It is the work that is in question, and compiling does not make that steadier."""
    kept = {name: value for name, value in cell.settings.items() if not is_costly({name: value})}
    return make_cell(cell.python, cell.mode, cell.threads, **kept)


def _round_s(study: Study, order: Order) -> float:
    return JOB_OVERHEAD_S + study.target.round_seconds(order, study.machine.usable)


def _allowance_s(study: Study, budget: Budget, untuned_s: float) -> float:
    return budget.left_s if study.work.goal.tune else untuned_s
