"""The model waits for its data."""

import math
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    loader_ceiling,
)
from corewise.config.cells import make_cell
from corewise.profile.stacks import FETCHER
from corewise.profile.time_use import CHEAP_ITEM_S
from corewise.records import phrases
from corewise.records.modes import WITH_DATASET

# Even a quick loader takes a tenth or two of a small model's step.
LEAST_SHARE = 0.3
# From here the loader is the larger part, and the model's own scaling is beside the point.
MAIN_SHARE = 0.5
# Each holds a copy of the dataset, so we do not start with more.
MOST_WORKERS_AT_FIRST = 8
# Another worker would slow the others unless this much of a core is idle.
FREE_CORES = 0.5
IF_STATELESS = (
    "Workers are safe only if the dataset has no stream, open file or generator of its own; "
    "`corewise why -- COMMAND` checks that."
)


@dataclass(frozen=True)
class Starved(Evidence):
    share: float
    is_timed: bool
    """If not, it is the main thread's idle time, seen from outside."""
    workers: int
    more_workers: int | None
    """None if more would not help: no core is free for them, or the items cost nothing."""
    has_cheap_items: bool = False
    replay_gain: float | None = None
    threads_left: int | None = None
    """For torch, if today's would be too many beside those workers."""
    against_workers: str | None = None
    """Why workers would spoil the job: empty if nothing does, and None if that is not known."""

    def wording(self) -> Wording:
        evidence = f"Its main thread is idle {self.share:.0%} of the time"
        if self.is_timed:
            evidence = f"It spends {self.share:.0%} of its time getting the next batch"
        workers = (
            phrases.count(self.workers, "loader worker") if self.workers else "no loader workers"
        )
        evidence += f", with {workers}."
        if self.replay_gain:
            evidence += (
                f" Given the same batch again and again, it ran {self.replay_gain:.1f}× as fast."
            )
        return Wording("The model waits for its data.", evidence, _loader_remedy(self))


def suspect(facts: Facts) -> Suspicion | None:
    time, share = facts.time, facts.loading
    is_timed = share is not None
    loaders = {thread.process for thread in facts.threads if thread.is_loader}
    if share is None and loaders and facts.queued is not None:
        mains = [t.runnable for t in facts.threads if t.is_main and not t.is_loader]
        share = 1 - max(mains, default=0.0)
    if share is None or share < LEAST_SHARE:
        return None
    workers = facts.loader_workers or len(loaders)
    loading = time.whole.phase("data")
    item_s = time.item_seconds(loading.where(lambda stack: stack.is_in(FETCHER)))
    has_cheap_items = bool(loading.moments) and item_s is not None and item_s < CHEAP_ITEM_S
    advised = None if has_cheap_items else _more_workers(facts, workers, share)
    against = facts.loader.against_workers if facts.loader else None
    probe = None
    if advised and not against and facts.shape in WITH_DATASET and facts.today.workers == 1:
        probe = make_cell(facts.python, "dataloader", advised, **facts.today.settings)
    is_main_part = share >= MAIN_SHARE
    busiest = max(time.sightings.loaders, key=lambda one: one.items_per_s or 0, default=None)
    left = max(1, facts.cores - advised) if advised and facts.loading_computes else None
    if left and left >= max(facts.pool_sizes, default=0):
        left = None
    replay_gain = facts.replay_gain
    evidence = Starved(
        share, is_timed, workers, advised, has_cheap_items, replay_gain, left, against
    )
    return Suspicion(
        evidence,
        lost=share,
        ceiling=loader_ceiling(facts, share),
        place=time.line_or_option(busiest.made if busiest else None, "loader workers"),
        covers=[line.frame.key for line in loading.lines],
        probe=probe,
        explains=("waiting", "small_ops") if is_main_part and is_timed else ("waiting",),
        seen_directly=is_main_part,
        is_timed=bool(loading.moments),
    )


def _more_workers(facts: Facts, workers: int, share: float) -> int | None:
    wanted = max(2, 2 * workers, min(facts.cores // 2, MOST_WORKERS_AT_FIRST))
    if not facts.loading_computes:
        return wanted
    if workers:
        free = facts.machine.usable - (facts.runnable or facts.busy)
        room = workers + math.ceil(free - FREE_CORES)
    else:
        room = round(share * facts.cores) if facts.cores > 1 else 0  # its part of the cores
    return min(wanted, room) if room > workers else None


def _loader_remedy(seen: Starved) -> str:
    if seen.against_workers:
        return f"Make each item cheaper. Leave its workers as they are: {seen.against_workers}."
    if seen.more_workers:
        remedy = f"Give the DataLoader num_workers={seen.more_workers}"
        if seen.threads_left:
            remedy += f" and call torch.set_num_threads({seen.threads_left})"
        unknown = "" if seen.workers or seen.against_workers is not None else f" {IF_STATELESS}"
        return f"{remedy}, or make each item cheaper.{unknown}"
    if not seen.has_cheap_items:
        return "No core is free for more workers, so make each item cheaper."
    whole_batches = "slice whole batches out of the tensors in place of single items"
    if seen.workers:
        return f"Its items cost less than passing them on: set num_workers=0, or {whole_batches}."
    return f"Its items cost little, so workers would not help; {whole_batches}."
