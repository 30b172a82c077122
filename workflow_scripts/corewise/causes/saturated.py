"""No waste was found, and the cores are full. It says how well that work runs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from corewise.analyse.facts import FILLS_CORES, Facts
from corewise.analyse.intervals import Estimate
from corewise.analyse.probes import WORTHWHILE
from corewise.analyse.suspicion import Evidence, Suspicion, Wording
from corewise.profile.efficiency import Efficiency
from corewise.profile.time_use import NEEDED_SHARE
from corewise.records import phrases
from corewise.records.inspection import Operator

# Shared caches and memory make each thread slower than one alone, but seldom by more than this.
USEFUL_SHARE = 0.6
MOST_OPERATORS_NAMED = 3
LOOKED_FOR = (
    "We looked for slow loading, padding, recomputed tokens, small batches and known slow calls, "
    "but cannot tell whether another algorithm would do."
)
# By what the heaviest operator is part of.
SHRINKING = {
    "conv": "smaller images, inputs in channels_last or compiling",
    "attention|transformer": "shorter sequences, a smaller model or compiling",
    "lstm|gru|rnn": "shorter sequences or a smaller hidden size",
    "": "a smaller model, compiling or {fewer_bits}",
}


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
    efficiency: Efficiency | None = None
    trains: bool = False

    def wording(self) -> Wording:
        evidence = f"It keeps its {phrases.count(self.cores, 'core')} full"
        if threads := self.hardware_threads:
            evidence += (
                f", which a CPU monitor shows as {self.busy / threads:.0%} because it counts "
                f"{threads} hardware threads: that is all your physical cores"
            )
        if self.speedup is not None and self.speedup.value > WORTHWHILE:
            evidence += f", and it runs {self.speedup} as fast as on one thread"
        if self.needed_share is None:
            if self.has_pools and not self.is_useful:
                evidence += " (a thread that spins looks like one that works)"
            return Wording(
                "The cores are busy; we cannot tell whether all of that work is needed.",
                f"{evidence}.",
                "More threads will not help; only doing less work for each item, or more cores, "
                "will.",
            )
        heaviest = _by_caller(self.operators)[:MOST_OPERATORS_NAMED]
        evidence += f". Its model's operators take {self.needed_share:.0%} of the time"
        if heaviest:
            named = (f"{name.removeprefix('aten::')} {share:.0%}" for name, share in heaviest)
            evidence += f": {', '.join(named)}"
        first = heaviest[0][0] if heaviest else ""
        shrinking = next(text for kind, text in SHRINKING.items() if re.search(kind, first))
        shrinking = shrinking.format(fewer_bits="bfloat16" if self.trains else "int8")
        return Wording(
            "The cores are busy with arithmetic.",
            f"{evidence}. {self.efficiency.sentence}" if self.efficiency else f"{evidence}.",
            f"More threads will not help, but {shrinking} could shrink that work. {LOOKED_FOR}",
        )


def suspect(facts: Facts) -> Suspicion | None:
    machine, useful = facts.machine, facts.useful
    cores = machine.usable_physical
    if not facts.fills_cores:
        return None
    needed = facts.time.needed_share
    is_needed = needed is not None and needed >= NEEDED_SHARE
    if needed is not None and facts.time.has_model and not is_needed:
        return None
    speedup = facts.speedup
    is_measured = speedup is not None and speedup.low is not None and not speedup.is_useless
    is_idling = useful is not None and useful < USEFUL_SHARE * min(facts.busy, cores)
    if is_idling and (is_measured or not is_needed):  # one round weighs less than the stacks
        return None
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
        efficiency=Efficiency.of(facts.time.inspection, cores),
        trains=facts.time.sightings.has_backward,
    )
    return Suspicion(evidence, lost=0.0, place=None if is_needed else facts.time.whole.line)


def _by_caller(operators: Sequence[Operator]) -> list[tuple[str, float]]:
    shares: dict[str, float] = defaultdict(float)
    for one in operators:
        shares[one.within] += one.share
    return sorted(shares.items(), key=lambda pair: -pair[1])
