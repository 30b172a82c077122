"""A tensor is blown up, by broadcasting or repeating, only to be reduced again."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste
from corewise.records.inspection import TEMPORARY


@dataclass(frozen=True)
class BlownUp(Evidence):
    share: float
    size: int

    def wording(self) -> Wording:
        return Wording(
            "It makes a huge temporary tensor, only to reduce it again.",
            f"That tensor has {self.size:,} numbers, many times its inputs and its result. It "
            f"takes {self.share:.0%} of the time.",
            "Get the result in one operator: `a @ b.T` or `einsum` for sums of products and, after "
            "`F.normalize`, for cosines; `torch.cdist` for distances; an index for a one-hot.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    share, place, part = facts.time.needless(TEMPORARY)
    size = max((one.size for one in facts.time.sightings.needless), default=0)
    return waste(BlownUp(share, size), share, place, part, explains=("allocator", "slow_backward"))
