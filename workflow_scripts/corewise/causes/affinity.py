"""It may run on only some of the CPUs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from corewise.analyse.facts import Facts
from corewise.analyse.probes import with_threads
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, ceiling_of
from corewise.records.variables import BINDING

# A job that wants less than this share of its mask would not use a wider one.
FILLS_MASK = 0.7

Origin = Literal["variable", "import", "itself", "outside"]


@dataclass(frozen=True)
class Confined(Evidence):
    cpus: int
    online_cpus: int
    busy: float
    origin: Origin
    variables: dict[str, str]
    """Those that bind threads."""

    def wording(self) -> Wording:
        look_outside = "Look for taskset, numactl, a cpuset, or a batch job with too few CPUs."
        origin, remedy = {
            "variable": (
                f", under {_assignments(self.variables)}",
                "Unset that variable; child processes inherit its mask.",
            ),
            "import": (", from the moment that torch was imported", look_outside),
            "itself": (
                ", by its own doing",
                "Remove the sched_setaffinity call or the taskset that narrows it.",
            ),
            "outside": ("", look_outside),
        }[self.origin]
        return Wording(
            "It is confined to some of the CPUs.",
            f"Its threads may run on {self.cpus} of the {self.online_cpus} CPUs{origin}, and they "
            f"keep {self.busy:.2f} busy.",
            remedy,
        )


def suspect(facts: Facts) -> Suspicion | None:
    online = facts.machine.online_cpus
    if facts.cpus >= online or (facts.runnable or facts.busy) < FILLS_MASK * facts.cpus:
        return None
    binding = facts.variables_among(BINDING)
    is_narrowed_inside = facts.cpus < facts.machine.cpus
    origin: Origin = "outside"
    if is_narrowed_inside and binding:
        origin = "variable"
    elif facts.read_back.cpus_after_import < facts.read_back.cpus_at_start:
        origin = "import"
    elif is_narrowed_inside:
        origin = "itself"
    can_lift = is_narrowed_inside and (facts.reaches_code or bool(binding))
    each = 1 if facts.loader_workers else max(1, facts.cores // facts.today.workers)
    return Suspicion(
        Confined(facts.cpus, online, facts.busy, origin, binding),
        lost=1 - facts.cpus / online,
        ceiling=ceiling_of(facts.splittable * (1 - facts.cpus / online)),
        place=facts.time.mention("affinity") if origin == "itself" else None,
        probe=with_threads(facts, each) if can_lift else None,
    )


def _assignments(variables: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in variables.items())
