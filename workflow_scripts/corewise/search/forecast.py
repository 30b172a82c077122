"""How long a piece of work will take, said before any of it is measured."""

from collections.abc import Mapping, Sequence

from corewise.measure.target import Target
from corewise.records.orders import Order
from corewise.settings import SETTINGS

# What the diagnosis and the ranking will ask for cannot be known yet; these are typical.
USUAL_PROBES = 1.3
USUAL_FINALISTS = 1.3
USUAL_TUNED_FINALISTS = 2
USUAL_TUNING_ROUNDS = 44
# The leader and its rivals; all four kinds are seldom there at once.
MOST_FINALISTS = 3


def seconds(
    target: Target, matrix: Sequence[Order], missing: Mapping[str, int], cores: float
) -> float:
    """`matrix` starts with `default`, and `missing` has the rounds still to run, by order."""
    work = target.work
    total_s = sum(missing[order.id] * target.round_seconds(order, cores) for order in matrix)
    fresh = missing[matrix[0].id]  # rounds of `default`, and so of all that follows from it
    if not fresh or work.profile.shape is None:
        return total_s
    probe_s = target.round_seconds(Order(work.default, "probe", 1), cores)
    confirm_s = target.round_seconds(Order(matrix[-1].cell, "confirm", work.rounds), cores)
    if work.goal.tune:
        search_s = USUAL_TUNING_ROUNDS * probe_s + USUAL_TUNED_FINALISTS * work.rounds * confirm_s
        if work.profile.has_model:
            search_s += sum(setting.start_cost.cold_s for setting in SETTINGS.values())
        room_s = max(0.0, work.goal.budget_s - fresh * probe_s)  # `default` is within the budget
        return total_s + min(room_s, search_s)
    if work.rounds > 1:
        total_s += fresh * USUAL_PROBES * probe_s
        if len(matrix) > 1:
            total_s += fresh * USUAL_FINALISTS * confirm_s
    return total_s
