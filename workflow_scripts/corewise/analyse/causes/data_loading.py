"""The model waits for its data."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion
from corewise.plan.cells import make_cell
from corewise.records.modes import WITH_DATASET

# Even a quick loader takes a tenth or two of a small model's step.
LEAST_SHARE = 0.3
# From here the loader is the larger part, and the model's own scaling is beside the point.
MAIN_SHARE = 0.5
# Above the idle cores that a starved model leaves.
HEAD_START = 0.2
# Each holds a copy of the dataset, so we do not start with more.
MOST_WORKERS_AT_FIRST = 8


@dataclass(frozen=True)
class Starved(Evidence):
    share: float
    is_timed: bool
    """If not, it is the main thread's idle time, seen from outside."""
    workers: int
    more_workers: int


def suspect(facts: Facts) -> Suspicion | None:
    is_timed = facts.data_wait is not None
    loaders = {thread.process for thread in facts.threads if thread.is_loader}
    share = facts.data_wait
    if share is None and loaders and facts.queued is not None:
        mains = [t.runnable for t in facts.threads if t.is_main and not t.is_loader]
        share = 1 - max(mains, default=0.0)
    if share is None or share < LEAST_SHARE:
        return None
    workers = facts.loader_workers or len(loaders)
    more = max(2, 2 * workers, min(facts.cores // 2, MOST_WORKERS_AT_FIRST))
    probe = None
    if facts.shape in WITH_DATASET and facts.today.workers == 1:
        probe = make_cell(facts.python, "dataloader", more, **facts.today.settings)
    is_main_part = share >= MAIN_SHARE
    return Suspicion(
        Starved(share, is_timed, workers, more),
        lost=share,
        head_start=HEAD_START,
        probe=probe,
        explains=("waiting", "small_ops") if is_main_part and is_timed else ("waiting",),
        seen_directly=is_main_part,
    )
