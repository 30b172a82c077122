"""It turns Python's lists into tensors, or back, one number at a time."""

import re
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    waste,
)
from corewise.profile.stacks import Stack

CONVERTS = re.compile(
    r"\btorch\.(tensor|as_tensor|[A-Za-z]*Tensor)\(|\b(np|numpy)\.(as)?array\(|\.tolist\(\)"
)


@dataclass(frozen=True)
class Converting(Evidence):
    share: float
    is_warned_of: bool
    """By torch itself."""

    def wording(self) -> Wording:
        warned = " torch warns of that line too." if self.is_warned_of else ""
        return Wording(
            "It converts between lists and tensors, which goes one number at a time.",
            f"That takes {self.share:.0%} of the time.{warned}",
            "Keep the data in arrays: use `torch.from_numpy(np.stack(...))` or "
            "`torch.stack(...)`, or convert it once before the loop.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    part = time.recurring(_converts)
    place = part.line
    warned = any(one.place and place and one.place.key == place.key for one in time.sightings.hints)
    explains = ("slow_items", "data_loading") if time.is_most_of_loading(part) else ()
    return waste(Converting(part.share, warned), part.share, place, part, explains)


def _converts(stack: Stack) -> bool:
    """A comprehension on that line is work of its own, which has a frame before Python 3.12."""
    return stack.runs(CONVERTS) and stack.frames[-1].function not in ("<listcomp>", "<genexpr>")
