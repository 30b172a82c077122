"""It sleeps, or is blocked on something other than the CPU."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion
from corewise.plan.cells import make_cell
from corewise.records.modes import INDEPENDENT

# A worker that wants a core for more of its time than this is computing.
COMPUTES_FROM = 0.75
# A thread that runs for less of its time than this is housekeeping, and no worker.
WORKS_FROM = 0.15
# When no thread runs for more than this share, and cores stay free, they all wait.
BLOCKED_UNDER = 0.65
# Enough for any waiting at all to be more than a footnote.
HEAD_START = 0.3


@dataclass(frozen=True)
class Asleep(Evidence):
    share: float


def suspect(facts: Facts) -> Suspicion | None:
    runs, runnable = facts.lone_worker_runs, facts.runnable
    if runs is None or runnable is None:
        return None
    # Each of these makes a thread look asleep.
    if facts.may_be_throttled or facts.loader_workers or facts.may_wait_unseen_for_gil:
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
    return Suspicion(
        Asleep(idle),
        lost=idle,
        head_start=HEAD_START,
        probe=probe,
        explains=("small_ops",) if facts.is_on_one_thread else (),
        seen_directly=True,
    )
