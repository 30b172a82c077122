"""One line's backward pass costs far more than its forward pass."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import MAIN_WASTE, Evidence, Suspicion, Wording, waste
from corewise.records.inspection import Frame

# A backward pass usually costs twice its forward pass, and seldom more than this. A packed LSTM's
# costs 3.9 to 6 times as much.
USUAL_FACTOR = 3


@dataclass(frozen=True)
class SlowGradient(Evidence):
    backward: float
    forward: float
    operator: str
    is_packed: bool

    def wording(self) -> Wording:
        remedy = (
            "Each index or slice of a large tensor gets a gradient as large as that tensor. Take "
            "all the parts at once, with `unbind`, `split` or one index, and not in a loop."
        )
        if self.is_packed:
            remedy = (
                "On a CPU a packed sequence runs step by step, without torch's fused kernel. Give "
                "the layer the padded batch, and take each sample's output at its own length: "
                "`out[torch.arange(len(out)), lengths - 1]`. That holds for one direction only."
            )
        return Wording(
            "The backward pass of one line takes much of the time.",
            f"It takes {self.backward:.0%}, where its forward pass takes {self.forward:.0%}; most "
            f"of that is in `{self.operator}`.",
            remedy,
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    shares: dict[Frame, float] = time.backward_shares
    line = max(shares, key=shares.__getitem__, default=None)
    if line is None or shares[line] < MAIN_WASTE:
        return None
    part = time.whole.where(lambda stack: stack.line and stack.line.key == line.key)
    own = [one for one in time.inspection.operators if one.place == line and one.is_backward]
    if shares[line] < USUAL_FACTOR * part.share or own[0].flops:
        return None
    is_packed = bool(time.operator_share("pack_padded")) or "pack" in line.text
    evidence = SlowGradient(
        shares[line], part.share, own[0].within.removeprefix("aten::"), is_packed
    )
    lost = shares[line]
    if is_packed:  # the fused kernel spares the forward pass too, but for its matrix products
        products = [one for one in time.inspection.operators if one.place == line and one.flops]
        lost += part.share - sum(one.share for one in products)
    return waste(evidence, lost, line, part, explains=("allocator", "padding"), is_net=is_packed)
