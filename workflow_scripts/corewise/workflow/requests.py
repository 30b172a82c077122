"""What a timing job asks a cluster for."""

from collections.abc import Sequence

from corewise.measure.target import Comparison
from corewise.records.orders import Order
from corewise.records.work import Work
from corewise.targets import target_of
from corewise.tune import forecast
from corewise.tune.costs import MOST_IN_GROUP

# Beside the estimate: the supervisor and Snakemake, and room for error.
BASE_MEMORY_MB = 1000
MEMORY_MARGIN = 2
TIME_MARGIN = 3


def memory_mb(work: Work, order: Order) -> int:
    return int(BASE_MEMORY_MB + MEMORY_MARGIN * Comparison.of(target_of(work), order).memory_mb)


def minutes(work: Work, order: Order) -> int:
    """Long enough for the job's own timeout to strike first, and record why."""
    round_s = target_of(work).round_seconds(order, cores=1) + work.profile.import_s
    return int((TIME_MARGIN * round_s + 2 * work.timeout) / 60) + 1


def search_memory_mb(work: Work, matrix: Sequence[Order]) -> int:
    """Enough for the matrix's largest cell in a full group. A group makes do with what it gets."""
    others_mb = (MOST_IN_GROUP - 1) * work.profile.memory_mb
    return int(max(memory_mb(work, order) for order in matrix) + others_mb)


def search_minutes(work: Work, matrix: Sequence[Order]) -> int:
    """With room for every side of one group to time out."""
    search_s = max(work.goal.budget_s, forecast.search_s(target_of(work), matrix, cores=1))
    return int((TIME_MARGIN * search_s + (1 + MOST_IN_GROUP) * work.timeout) / 60) + 1
