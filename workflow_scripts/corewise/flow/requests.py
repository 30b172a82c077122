"""What a timing job asks a cluster for."""

from collections.abc import Sequence

from corewise.measure.target import Comparison
from corewise.records.orders import Order
from corewise.records.work import Work
from corewise.search.costs import MOST_IN_HEAT
from corewise.targets import target_of

# Beside the estimate: the supervisor and Snakemake, and room for error.
BASE_MEMORY_MB = 1000
MEMORY_MARGIN = 2
TIME_MARGIN = 3


def memory_mb(work: Work, orders: Sequence[Order]) -> int:
    """Enough for the largest cell beside its baseline. A heat makes do with what it gets."""
    needed_mb = max(Comparison.of(target_of(work), order).memory_mb for order in orders)
    others_mb = (min(len(orders), MOST_IN_HEAT) - 1) * work.profile.memory_mb
    return int(BASE_MEMORY_MB + MEMORY_MARGIN * needed_mb + others_mb)


def minutes(work: Work, orders: Sequence[Order]) -> int:
    """Long enough for the job's own timeout to strike first, and record why."""
    rounds_s = sum(target_of(work).round_seconds(order, cores=1) for order in orders)
    imports_s = len(orders) * work.profile.import_s  # a node has no importer waiting
    return int((TIME_MARGIN * (rounds_s + imports_s) + (1 + len(orders)) * work.timeout) / 60) + 1
