"""How long a piece of work will take, said before any of it is measured."""

from collections.abc import Mapping, Sequence

from corewise.changes import SETTINGS
from corewise.measure.target import Target
from corewise.records.orders import Order
from corewise.records.work import Work
from corewise.tune.costs import long_run_s, usual_script_budget_s

# What the diagnosis and the ranking will ask for cannot be known yet; these are typical.
USUAL_PROBES = 1.3
USUAL_FINALISTS = 1.3
USUAL_EXPORTS = 4
USUAL_TRIALS = {"singles": 9, "combine": 4, "refine": 3, "race": 14}
STEPS = (
    *("map", "narrow", "screen", "probe", "export", "singles", "combine", "refine", "rest", "race"),
    *("costly", "other work", "confirm"),
    *("fill", "settle", "endure", "endure again", "cycles", "settle cycles", "epoch"),
)
# Rounds that aim for a margin end at the third look or so.
USUAL_MORE_ROUNDS = 5
REPEATED = ("narrow", "settle")
# The leader and its rivals; all kinds are seldom there at once.
MOST_FINALISTS = 3


def seconds(
    target: Target, matrix: Sequence[Order], missing: Mapping[str, int], cores: float
) -> float:
    """`matrix` starts with `default`, and `missing` has the rounds still to run, by order."""
    total_s = matrix_s(target, matrix, missing, cores)
    matrix = [order for order in matrix if order.stage == "matrix"]
    if not matrix:
        return total_s
    fresh = missing[matrix[0].id]  # rounds of `default`, and so of all that follows from it
    return total_s + (later_s(target, matrix, "", cores) if fresh else 0)


def search_s(target: Target, orders: Sequence[Order], cores: float) -> float:
    """All that follows the matrix, if none of it is stored."""
    matrix = [order for order in orders if order.stage == "matrix"]
    return later_s(target, matrix, "", cores) if matrix else 0.0


def matrix_s(
    target: Target, matrix: Sequence[Order], missing: Mapping[str, int], cores: float
) -> float:
    total_s = sum(missing[order.id] * target.round_seconds(order, cores) for order in matrix)
    return total_s + (target.work.profile.import_s if total_s else 0)


def heat_s(target: Target, orders: Sequence[Order], cores: float) -> float:
    """One round of them all. Alone, each would have a baseline for half of its round."""
    alone_s = [target.round_seconds(order, cores) for order in orders]
    return min((sum(alone_s) + max(alone_s)) / 2, orders[0].within_s or sum(alone_s))


def later_s(
    target: Target, matrix: Sequence[Order], after: str, cores: float, spent_s: float = 0.0
) -> float:
    """The steps that follow the one named, or the matrix. A tuner has used `spent_s` by then."""
    work = target.work
    if work.profile.shape is None:
        return 0.0
    if work.goal.tune and work.profile.sites:  # a script's search uses most of its time
        return max(0.0, min(work.goal.budget_s, usual_script_budget_s(work.profile)) - spent_s)
    by_step = _usual_steps(target, matrix, cores)
    following = STEPS[STEPS.index(after) + 1 :] if after else STEPS
    if after in REPEATED:
        by_step[after] = by_step.get(after, 0) / 2  # about every other look is followed by another
        following = (after, *following)
    total_s = sum(by_step.get(step, 0.0) for step in following)
    if not work.goal.tune:
        return total_s
    spent_s = spent_s or work.rounds * target.round_seconds(matrix[0], cores)
    return max(0.0, min(total_s, work.goal.budget_s - spent_s))


def _once_s(work: Work) -> float:
    """For the export that a tuner makes, if the work is inference and a runtime is installed."""
    profile = work.profile
    needs = work.interpreters[work.python].packages.values()
    if profile.trains or not profile.has_model or not any(all(one.values()) for one in needs):
        return 0.0
    return sum(setting.once_s for setting in SETTINGS.values())


def _usual_steps(target: Target, matrix: Sequence[Order], cores: float) -> dict[str, float]:
    work, by_step = target.work, {}

    def shared_s(stage: str, cells: float) -> float:
        order = Order(matrix[-1].cell if stage == "confirm" else work.default, stage, work.rounds)
        return (1 + cells) / 2 * target.round_seconds(order, cores)

    narrowed = [order for order in matrix if order.has_looks]
    by_step["narrow"] = USUAL_MORE_ROUNDS * sum(target.round_seconds(o, cores) for o in narrowed)
    if work.rounds > 1:
        by_step["probe"] = work.rounds * shared_s("probe", USUAL_PROBES)
    if work.rounds > 1 and (work.goal.tune or len(matrix) > 1):
        by_step["confirm"] = work.rounds * shared_s("confirm", USUAL_FINALISTS)
        by_step["endure"] = long_run_s(target, cores)
        if work.profile.sites:
            by_step["map"], by_step["endure"] = (
                target.round_seconds(Order(work.default, "map", 1), cores),
                0.0,
            )
        if work.has_margin:
            by_step["settle"] = USUAL_MORE_ROUNDS * shared_s("confirm", 1)
    if work.goal.tune:
        by_step |= {step: shared_s("tune", count) for step, count in USUAL_TRIALS.items()}
        by_step["singles"] += 2 * work.profile.import_s  # the allocators' importers
        if once_s := _once_s(work):
            by_step["export"] = once_s + shared_s("tune", USUAL_EXPORTS)
        elif work.profile.has_model:
            by_step["costly"] = sum(setting.start_cost.cold_s for setting in SETTINGS.values())
    return by_step
