"""No fault: the cores are full, with work that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from corewise.analyse.facts import FILLS_CORES, Facts
from corewise.analyse.intervals import Estimate
from corewise.analyse.suspicion import Evidence, Suspicion
from corewise.analyse.time_use import NEEDED_SHARE
from corewise.records.inspection import Operator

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
    needed_share: float | None
    """None if no stacks have shown that the time is in its maths."""
    operators: Sequence[Operator]


def suspect(facts: Facts) -> Suspicion | None:
    machine, useful = facts.machine, facts.useful
    cores = machine.usable_physical
    if not facts.fills_cores:
        return None
    needed = facts.time.needed_share
    is_needed = needed is not None and needed >= NEEDED_SHARE
    if needed is not None and facts.time.has_model and not is_needed:
        return None
    if useful is not None and useful < USEFUL_SHARE * min(facts.busy, cores):
        return None
    speedup = facts.speedup
    is_measured = speedup is not None and speedup.low is not None and not speedup.is_useless
    looks_idle = machine.cpus > machine.physical_cores and facts.busy < FILLS_CORES * machine.cpus
    evidence = CoresFull(
        facts.busy,
        cores,
        hardware_threads=machine.cpus if looks_idle else None,
        speedup=speedup if is_measured else None,
        is_useful=useful is not None and is_measured,
        has_pools=facts.has_pools,
        needed_share=needed if is_needed else None,
        operators=facts.time.inspection.operators if is_needed else (),
    )
    return Suspicion(evidence, lost=0.0, place=None if is_needed else facts.time.whole.line)
