"""It sleeps, or is blocked on something other than the CPU."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, ceiling_of
from corewise.config.cells import make_cell
from corewise.records.modes import INDEPENDENT

# A worker that wants a core for more of its time than this is computing.
COMPUTES_FROM = 0.75
# A thread that runs for less of its time than this is housekeeping, and no worker.
WORKS_FROM = 0.15
# When no thread runs for more than this share, and cores stay free, they all wait.
BLOCKED_UNDER = 0.65
# The CPU's clock is too coarse to tell a line that uses less from one that uses none.
LEAST_CORES = 0.2
# A shorter wait for loader workers is not why it sleeps.
LITTLE_LOADING = 0.1


@dataclass(frozen=True)
class Asleep(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It spends its time waiting, not computing.",
            f"A worker is asleep or blocked {self.share:.0%} of the time, on something like the "
            "disk, the network, a lock or a timer.",
            "Overlap the waits with more threads or asyncio tasks, or remove them; faster cores "
            "will not help.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    runs, runnable = facts.lone_worker_runs, facts.runnable
    if runs is None or runnable is None:
        return None
    loading = facts.loading
    # Each of these makes a thread look asleep.
    may_wait_for_data = facts.loader_workers and (loading is None or loading >= LITTLE_LOADING)
    if facts.may_be_throttled or may_wait_for_data or facts.may_wait_unseen_for_gil:
        return None
    shares = [thread.runnable for thread in facts.threads]
    are_all_blocked = (
        sum(share > WORKS_FROM for share in shares) > 1
        and max(shares) < BLOCKED_UNDER
        and runnable < BLOCKED_UNDER * facts.cores
    )
    is_overlapped = facts.today.workers > 1 and runnable > COMPUTES_FROM
    sleeps = runs < COMPUTES_FROM
    if not are_all_blocked and (is_overlapped or not sleeps):
        return None
    idle = 1 - (runs if sleeps else max(shares))
    probe = None
    if facts.shape in INDEPENDENT:
        probe = make_cell(facts.python, "multiprocessing", max(2, 2 * facts.today.workers))
    # By the clock, and by its name where spinning threads keep the cores busy meanwhile.
    lines = facts.time.whole.where(lambda stack: stack.waits).lines or facts.time.whole.lines
    idlest = max(lines, key=lambda one: one.share / max(one.cores_busy, LEAST_CORES), default=None)
    line = idlest.frame if idlest else None
    return Suspicion(
        Asleep(idle),
        lost=idle,
        ceiling=ceiling_of(idle),
        place=line,
        covers=[line.key] if line else (),
        probe=probe,
        explains=("small_ops",) if facts.is_on_one_thread else (),
        seen_directly=True,
    )
