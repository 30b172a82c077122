"""Its Python threads take turns at the GIL."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording
from corewise.config.cells import make_cell
from corewise.records.cells import Cell

# A pool's helpers and a progress bar's thread wait for it less than this, on average.
LEAST_WAITERS = 0.2
# CPython hands it over every 5 ms, which is 200 times a second.
LEAST_HANDOVERS_PER_S = 100
# A logger's or a progress bar's thread runs for less of the time than this.
LEAST_RUNNING = 0.02
# With a longer queue, they may be taking turns for a CPU.
MOST_QUEUED = 0.3
# With this share of the cores busy anyway, it is a footnote.
FILLS_CORES = 0.9
# Where the waiters cannot be counted, about so many are assumed.
GUESSED_WAITERS = 0.5


@dataclass(frozen=True)
class GilWaiters(Evidence):
    waiters: float
    busy: float
    usable: float

    def wording(self) -> Wording:
        return _gil(
            f"On average {self.waiters:.1f} of its threads were waiting for the GIL, and "
            f"{self.busy:.2f} of {self.usable:g} cores were busy."
        )


@dataclass(frozen=True)
class Handovers(Evidence):
    threads: int
    busy: float

    def wording(self) -> Wording:
        return _gil(
            f"{self.threads} threads share {self.busy:.2f} cores and keep handing over to one "
            "another, as they do under the GIL (another lock would look the same)."
        )


def suspect(facts: Facts) -> Suspicion | None:
    if facts.read_back.gil is False:
        return None
    waiters = facts.gil_waiters
    evidence: Evidence
    if waiters is None and _hand_over_beside_free_cores(facts):
        evidence = Handovers(len(facts.threads), facts.busy)
    elif waiters is not None and waiters >= LEAST_WAITERS:
        evidence = GilWaiters(waiters, facts.busy, facts.machine.usable)
    else:
        return None
    fills_cores = facts.busy > FILLS_CORES * facts.cores
    wanted = min(facts.cores, facts.busy + (waiters or len(facts.threads)))
    line = facts.time.whole.line
    return Suspicion(
        evidence,
        lost=0.0 if fills_cores else min(1.0, waiters or GUESSED_WAITERS),
        ceiling=None if fills_cores else max(1.0, wanted / max(1.0, facts.busy)),
        place=line,
        covers=[line.key] if line else (),
        is_footnote=fills_cores,
        probe=_as_processes(facts),
        explains=("waiting", "small_ops"),
        seen_directly=True,
    )


def _hand_over_beside_free_cores(facts: Facts) -> bool:
    if "python" not in facts.libraries or facts.queued is None or facts.queued >= MOST_QUEUED:
        return False
    working = [thread for thread in facts.sharing_one_core if thread.running >= LEAST_RUNNING]
    if len(working) <= max(facts.pool_sizes, default=1):
        return False  # a native pool's threads hand over in just the same way
    return sum(thread.switches_per_s or 0 for thread in working) > LEAST_HANDOVERS_PER_S


def _as_processes(facts: Facts) -> Cell | None:
    today = facts.today
    if today.mode != "threading":
        return None
    count = max(2, min(today.workers, facts.cores))
    return make_cell(facts.python, "multiprocessing", count, **today.settings)


def _gil(evidence: str) -> Wording:
    return Wording(
        "Its Python threads take turns: only one may run Python at a time (the GIL).",
        evidence,
        "Use processes instead of threads, or a free-threaded Python.",
    )
