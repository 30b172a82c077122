"""It hands memory back to the system, and faults it in again."""

from dataclasses import dataclass
from typing import Literal

from corewise.analyse.facts import MANY_FAULTS_PER_S, Facts
from corewise.analyse.probes import as_today, if_faster
from corewise.analyse.study import Outcome
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, ceiling_of

# With less of its CPU time in the kernel, removing the faults could gain nothing worthwhile.
LEAST_SHARE = 0.08
# Threads that wake one another do not take this much, so it needs no probe.
CERTAIN_SHARE = 0.3
# With less, and no probe to show a gain, it does not explain a slow job.
MAIN_SHARE = 0.2


@dataclass(frozen=True)
class PageFaults(Evidence):
    per_s: float
    kernel_share: float
    malloc: Literal["glibc", "mimalloc", "other"]

    def wording(self) -> Wording:
        remedies = {
            "glibc": "Set MALLOC_TRIM_THRESHOLD_=1073741824 and MALLOC_MMAP_MAX_=0, or preload "
            "tcmalloc.",
            "mimalloc": "Set MIMALLOC_PURGE_DELAY=-1: this torch allocates with a mimalloc of its "
            "own.",
            "other": "Preload tcmalloc or jemalloc.",
        }
        return Wording(
            "It keeps handing memory back to the system and fetching it again.",
            f"It takes {self.per_s:,.0f} page faults a second, and {self.kernel_share:.0%} of its "
            "CPU time goes to the kernel.",
            remedies[self.malloc],
        )


def suspect(facts: Facts) -> Suspicion | None:
    if facts.faults_per_s is None or facts.faults_per_s < MANY_FAULTS_PER_S:
        return None
    share = min(1.0, facts.system / facts.busy) if facts.busy else 0.0
    if share < LEAST_SHARE:
        return None
    if facts.read_back.torch_has_mimalloc:
        evidence = PageFaults(facts.faults_per_s, share, "mimalloc")
        probe = as_today(facts, env={"MIMALLOC_PURGE_DELAY": "-1"})
    else:
        evidence = PageFaults(
            facts.faults_per_s, share, "glibc" if facts.read_back.glibc else "other"
        )
        probe = as_today(facts, allocator="retain")
    return Suspicion(
        evidence,
        lost=share,
        ceiling=ceiling_of(share),
        is_footnote=share < MAIN_SHARE,
        probe=probe,
        judge=_if_faster_than_a_faulting_run,
        seen_directly=share >= CERTAIN_SHARE,
    )


def _if_faster_than_a_faulting_run(probe: Outcome) -> bool | None:
    """Launches with a lucky heap take no faults, and then the probe had nothing to remove."""
    rates = [side.counters.faults_per_s or 0 for side in probe.baseline.records]
    verdict = if_faster(probe)
    return None if verdict is False and min(rates) < MANY_FAULTS_PER_S else verdict
