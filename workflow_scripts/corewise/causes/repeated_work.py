"""A line computes the very result that it, or another line, has computed before."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste
from corewise.records.inspection import REPEATED


@dataclass(frozen=True)
class SameResult(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It computes the same result again and again.",
            f"The tensors that this line makes had all been made before, in this step or the last "
            f"few. That takes {self.share:.0%} of the time.",
            "Compute it once, before the loop if it never changes, and keep the result.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    share, place, part = facts.time.needless(REPEATED)
    return waste(SameResult(share), share, place, part, explains=("one_sample", "padding"))
