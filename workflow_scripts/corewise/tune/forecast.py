"""How long a piece of work will take, said before any of it is measured."""

from collections.abc import Mapping, Sequence

from corewise.measure.target import Target
from corewise.records.orders import Order
from corewise.tune.costs import long_round_s, usual_script_budget_s

# What the diagnosis and the ranking will ask for cannot be known yet; these are typical.
USUAL_PROBES = 1.3
USUAL_FINALISTS = 1.3
USUAL_TRIALS = 45
# To export a model, or else to compile it.
USUAL_BUILD_S = 25.0
# Rounds that aim for a margin end at the third look or so.
USUAL_MORE_ROUNDS = 5
# The leader and its rivals; all kinds are seldom there at once.
MOST_FINALISTS = 3


def seconds(
    target: Target, matrix: Sequence[Order], missing: Mapping[str, int], cores: float
) -> float:
    """`matrix` starts with `default`, and `missing` has the rounds still to run, by order."""
    total_s = matrix_s(target, matrix, missing, cores)
    # All that follows the matrix is measured again if `default` is.
    is_fresh = any(missing[order.id] for order in matrix[:1])
    return total_s + (search_s(target, matrix, cores) if is_fresh else 0)


def matrix_s(
    target: Target, matrix: Sequence[Order], missing: Mapping[str, int], cores: float
) -> float:
    total_s = sum(missing[order.id] * target.round_seconds(order, cores) for order in matrix)
    return total_s + (target.work.profile.import_s if total_s else 0)


def search_s(target: Target, orders: Sequence[Order], cores: float) -> float:
    """All that follows the matrix, if none of it is stored."""
    work, matrix = target.work, [order for order in orders if order.stage == "matrix"]
    if not matrix or work.profile.shape is None:
        return 0.0

    def shared_s(stage: str, cells: float) -> float:
        """Alone, each cell would have a baseline for half of its round."""
        order = Order(matrix[-1].cell if stage == "confirm" else work.default, stage, work.rounds)
        return (1 + cells) / 2 * target.round_seconds(order, cores)

    narrowed = [order for order in matrix if order.has_looks]
    total_s = USUAL_MORE_ROUNDS * sum(target.round_seconds(one, cores) for one in narrowed)
    if work.rounds > 1:
        total_s += work.rounds * shared_s("probe", USUAL_PROBES)
    if work.rounds > 1 and (work.goal.tune or len(matrix) > 1):
        total_s += work.rounds * shared_s("confirm", USUAL_FINALISTS) + long_round_s(target, cores)
        total_s += USUAL_MORE_ROUNDS * shared_s("confirm", 1) * work.has_margin
        if work.profile.sites:
            total_s += target.round_seconds(Order(work.default, "map", 1), cores)
    if not work.goal.tune:
        return total_s
    total_s += shared_s("tune", USUAL_TRIALS) + USUAL_BUILD_S * work.profile.has_model
    if work.profile.sites:  # a script's search uses most of its time
        total_s = usual_script_budget_s(work.profile)
    left_s = work.goal.budget_s - matrix[0].rounds * target.round_seconds(matrix[0], cores)
    return max(0.0, min(total_s, left_s))
