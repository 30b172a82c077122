"""A pool has been told to use fewer threads than there are cores."""

from collections.abc import Mapping
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.probes import if_faster, took_effect, with_threads
from corewise.analyse.study import Outcome
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, ceiling_of
from corewise.records import phrases
from corewise.records.variables import COUNTS, LIMITS

# A cap above this share of the cores leaves too little to gain.
LOOSE_CAP = 0.7
# A pool that is less busy than this would not use more threads.
FILLS_POOL = 0.7
# With this share of the cores in use, something else fills them despite the cap.
FILLS_CORES = 0.8


@dataclass(frozen=True)
class Capped(Evidence):
    library: str | None
    size: int
    variables: dict[str, str]
    """Those that set it, if any do."""
    busy: float
    cores: int
    better_size: int

    def wording(self) -> Wording:
        culprit = "A call or a variable in the program"
        remedy = f"Remove the set_num_threads call or the limit, or raise it to {self.better_size}."
        if self.variables:
            culprit = _assignments(self.variables)
            remedy = f"Unset the variable, or set it to {self.better_size}."
        return Wording(
            "It has been told to use fewer threads than there are cores.",
            f"{culprit} holds {self.library or 'its maths'} to "
            f"{phrases.count(self.size, 'thread')}, so {self.busy:.2f} of {self.cores} cores are "
            "busy.",
            remedy,
        )


def suspect(facts: Facts) -> Suspicion | None:
    # Nobody has told a pool to be small that is as large as its library allows.
    pools = facts.read_back.adjustable_pools
    sizes = list(pools.values()) if facts.read_back.pools else facts.pool_sizes
    if not sizes or facts.runnable is None:
        return None
    size, workers = min(sizes), facts.today.workers
    allowed = size * workers + facts.loader_workers
    is_at_cap = FILLS_POOL * size <= facts.runnable < FILLS_CORES * facts.cores
    if allowed > LOOSE_CAP * facts.cores or not is_at_cap:
        return None
    variables = facts.variables_among((*COUNTS, *LIMITS))
    # torch sizes its pool by the mask, so a narrow mask is the cause and the pool its symptom.
    if facts.cpus <= size and not variables:
        return None
    smallest = [name for name, threads in pools.items() if threads == size]
    library = "torch" if "torch" in smallest else next(iter(smallest), None)
    better_size = max(2, facts.cores // workers)
    return Suspicion(
        Capped(library, size, variables, facts.busy, facts.cores, better_size),
        lost=1 - allowed / facts.cores,
        ceiling=ceiling_of(facts.splittable * (1 - allowed / facts.cores)),
        place=facts.time.mention("threads"),
        probe=with_threads(facts, better_size),
        judge=_judge,
    )


def _judge(probe: Outcome) -> bool | None:
    return if_faster(probe) if took_effect(probe) else None


def _assignments(variables: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in variables.items())
