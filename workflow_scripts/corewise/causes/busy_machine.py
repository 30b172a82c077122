"""Other programs, or the hypervisor, take the cores."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, ceiling_of

# Daemons and a desktop stay under both of these.
LEAST_CORES = 0.3
LEAST_SHARE = 0.15
# If fewer of its threads wait than this, the others only use cores that it leaves free.
HURTS_FROM = 0.1
# Less than this many cores is the hypervisor's own housekeeping, and not worth a clause.
LEAST_STEAL = 0.02


@dataclass(frozen=True)
class Crowded(Evidence):
    foreign: float
    steal: float
    cpus: int
    queued: float | None

    def wording(self) -> Wording:
        evidence = f"Other programs used {self.foreign:.2f} of the {self.cpus} CPUs"
        if self.steal > LEAST_STEAL:
            evidence += f" and the hypervisor took {self.steal:.2f}"
        if self.queued is not None:
            evidence += f", while on average {self.queued:.2f} of its own threads waited for one"
        return Wording(
            "Other programs are using the cores.",
            f"{evidence}.",
            "Stop them (top shows which they are), or use only as many threads as cores are free.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    if facts.foreign is None or facts.steal is None:
        return None
    cpus, taken = facts.machine.cpus, facts.foreign + facts.steal
    if taken < max(LEAST_CORES, LEAST_SHARE * cpus):
        return None
    is_hurt = (facts.queued or 0) + facts.steal > HURTS_FROM
    return Suspicion(
        Crowded(facts.foreign, facts.steal, cpus, facts.queued),
        lost=taken / cpus,
        ceiling=ceiling_of(taken / cpus) if is_hurt else None,
        is_footnote=not is_hurt,
        seen_directly=True,
    )
