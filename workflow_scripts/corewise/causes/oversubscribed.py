"""It runs more threads than there are CPUs."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.probes import with_threads
from corewise.analyse.suspicion import Evidence, Suspicion, Wording
from corewise.records import phrases

# A queue of this many threads for each CPU is more than a pool's hand-overs make.
LONG_QUEUE = 0.25
# While others take less than this share of the CPUs, the queue is of its own making.
ALONE_UNDER = 0.15


@dataclass(frozen=True)
class Queueing(Evidence):
    runnable: float
    cpus: int
    share: float
    cores: int
    loader_workers: int

    def wording(self) -> Wording:
        remedy = (
            f"Keep workers × threads in each at {self.cores} or below; with several workers, set "
            "OMP_NUM_THREADS=1."
        )
        if self.loader_workers:
            remedy = (
                f"Keep num_workers and torch's threads together at {max(2, self.cores)} or below."
            )
        return Wording(
            "It runs more threads than there are cores, and they get in one another's way.",
            f"On average {self.runnable:.1f} of its threads wanted to run on "
            f"{phrases.count(self.cpus, 'CPU')}, so they stood in the queue {self.share:.0%} of "
            "that time.",
            remedy,
        )


def suspect(facts: Facts) -> Suspicion | None:
    if facts.queued is None or facts.runnable is None:
        return None
    size, workers = max(facts.pool_sizes, default=1), facts.today.workers
    has_too_many = size * workers + facts.loader_workers > facts.cpus
    is_alone = facts.foreign is not None and facts.foreign < ALONE_UNDER * facts.cpus
    has_own_queue = is_alone and facts.queued > LONG_QUEUE * facts.cpus
    wants_too_many = facts.runnable >= (1 + LONG_QUEUE) * facts.cpus
    if not (wants_too_many or (has_too_many and has_own_queue)):
        return None
    is_one_large_pool = size > facts.cpus and workers == 1 and not facts.loader_workers
    each = facts.cores if is_one_large_pool else 1
    fewer_workers = min(facts.loader_workers or workers, facts.cores)
    share = facts.queued / facts.runnable
    loaders = len({thread.process for thread in facts.threads if thread.is_loader})
    return Suspicion(
        Queueing(facts.runnable, facts.cpus, share, facts.cores, loaders),
        lost=share,
        place=facts.time.mention("loader workers" if loaders else "threads"),
        probe=with_threads(facts, each, fewer_workers),
        seen_directly=True,
        may_be_harmless=True,
    )
