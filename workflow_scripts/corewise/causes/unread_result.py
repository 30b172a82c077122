"""A line computes a result that nothing reads."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste
from corewise.records.inspection import UNREAD


@dataclass(frozen=True)
class Unread(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It computes a result that it then drops.",
            f"In the steps that were followed, nothing used what this line makes. It takes "
            f"{self.share:.0%} of the time.",
            "Move it into the branch that needs it, such as the one that logs, or take it out.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    share, place, part = facts.time.needless(UNREAD)
    return waste(Unread(share), share, place, part)
