"""It computes attention weights that it then drops."""

import re
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste

DROPS_THEM = re.compile(r", *_ *=|\)\[0\]")
# What torch runs in place of its fast attention, forward and backward.
IN_ITS_PLACE = r"softmax|bmm|mean"
# A backward pass costs about twice its forward pass.
WITH_BACKWARD = 3


@dataclass(frozen=True)
class DroppedWeights(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It computes attention weights that it then drops.",
            "`nn.MultiheadAttention` returns them by default, which rules out torch's fast "
            f"attention. The operators in its place take {self.share:.0%} of the time.",
            "Pass `need_weights=False` in that call.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    part = time.whole.where(lambda stack: stack.calls("multi_head_attention_forward"))
    line = part.line
    if line is None or "need_weights" in line.text or not DROPS_THEM.search(line.text):
        return None
    share = min(time.operator_share(IN_ITS_PLACE), WITH_BACKWARD * part.share)
    return waste(DroppedWeights(share), share, line, part)
