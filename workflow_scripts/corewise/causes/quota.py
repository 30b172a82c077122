"""A container or batch system limits its CPU time."""

from dataclasses import dataclass

from corewise.analyse.facts import THROTTLED_SHARE, Facts
from corewise.analyse.probes import if_faster, with_threads
from corewise.analyse.study import Outcome
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, ceiling_of
from corewise.records import phrases

# A job this close to its quota is held by it, whether or not throttling can be read.
NEAR_LIMIT = 0.85


@dataclass(frozen=True)
class Throttled(Evidence):
    limit: float
    cpus: int
    busy: float
    periods: float | None
    """The share of them in which it ran out."""
    threads_that_fit: int

    def wording(self) -> Wording:
        ran_out = (
            "" if self.periods is None else f", and ran out in {self.periods:.0%} of the periods"
        )
        return Wording(
            "A container or batch system limits how much CPU it may use.",
            f"Its quota is {phrases.count(self.limit, 'core')} of the {self.cpus} that it can see; "
            f"it used {self.busy:.2f}{ran_out}.",
            "Raise the limit (docker --cpus, or Kubernetes' limits.cpu), or set "
            f"OMP_NUM_THREADS={self.threads_that_fit} so that spare threads do not burn the "
            "allowance.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    limit = facts.quota
    if limit is None or limit >= facts.cpus:
        return None
    if (facts.throttled or 0) < THROTTLED_SHARE and facts.busy < NEAR_LIMIT * limit:
        return None
    threads = max(1, int(limit))
    has_too_many = facts.shape is not None and max(facts.pool_sizes, default=0) > threads
    return Suspicion(
        Throttled(limit, facts.cpus, facts.busy, facts.throttled, threads),
        lost=1 - limit / facts.cpus,
        ceiling=ceiling_of(facts.splittable * (1 - limit / facts.cpus)),
        probe=with_threads(facts, threads) if has_too_many else None,
        judge=_judge,
        seen_directly=True,
    )


def _judge(probe: Outcome) -> bool | None:
    """Fewer threads leave the quota in place, so they cannot refute it."""
    return True if if_faster(probe) else None
