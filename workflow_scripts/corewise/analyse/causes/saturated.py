"""No fault: the cores are full."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.intervals import Estimate
from corewise.analyse.suspicion import Evidence, Suspicion

# Even work that splits well has serial moments between its operations.
FULL_SHARE = 0.8
# Shared caches and memory make each thread slower than one alone, but seldom by more than this.
USEFUL_SHARE = 0.6


@dataclass(frozen=True)
class CoresFull(Evidence):
    busy: float
    cores: float
    hardware_threads: int | None
    """Given if a CPU monitor, which counts these, would show the machine as partly idle."""
    speedup: Estimate | None
    is_useful: bool
    """Whether a serial run has shown that they do work, and do not just spin."""
    has_pools: bool


def suspect(facts: Facts) -> Suspicion | None:
    machine, useful = facts.machine, facts.useful
    cores = machine.usable_physical
    if facts.busy < FULL_SHARE * cores:
        return None
    if useful is not None and useful < USEFUL_SHARE * min(facts.busy, cores):
        return None
    speedup = facts.speedup
    is_measured = speedup is not None and speedup.low is not None and not speedup.is_useless
    looks_idle = machine.cpus > machine.physical_cores and facts.busy < FULL_SHARE * machine.cpus
    evidence = CoresFull(
        facts.busy,
        cores,
        hardware_threads=machine.cpus if looks_idle else None,
        speedup=speedup if is_measured else None,
        is_useful=useful is not None and is_measured,
        has_pools=facts.has_pools,
    )
    return Suspicion(evidence, lost=0.0)
