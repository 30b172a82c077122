"""It computes in a dtype that this CPU is slow at."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste
from corewise.records import phrases
from corewise.records.inspection import Operator

# Timing one operator twice can differ by this much.
LEAST_GAIN = 1.3


@dataclass(frozen=True)
class SlowDtype(Evidence):
    dtype: str
    share: float
    operator: Operator
    is_autocast: bool

    def wording(self) -> Wording:
        remedy = "Keep the model and its inputs in float32, as with `model.float()`"
        if self.is_autocast:
            remedy = "Turn autocast, or mixed precision, off on this CPU"
        return Wording(
            f"It computes in {self.dtype}, which this CPU is slow at.",
            f"Operators in {self.dtype} take {self.share:.0%} of the time. The heaviest, "
            f"{phrases.operator(self.operator)}, ran {self.operator.float32_gain:.1f}× as fast in "
            "float32.",
            f"{remedy}; the results will differ a little.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    operators = time.inspection.operators
    retimed = [one for one in operators if one.float32_gain]
    if not retimed or (retimed[0].float32_gain or 0) < LEAST_GAIN:
        return None
    heaviest = retimed[0]
    alike = [one for one in operators if one.dtype == heaviest.dtype]
    share = min(1.0, sum(one.share for one in alike))
    left = sum(one.share / (one.float32_gain or heaviest.float32_gain or 1) for one in alike)
    models = time.sightings.models
    is_autocast = any(model.has_autocast for model in models)
    places = [time.mention("autocast")] if is_autocast else [model.cast for model in models]
    places += [time.mention(heaviest.dtype), *(model.made for model in models)]
    evidence = SlowDtype(heaviest.dtype, share, heaviest, is_autocast)
    return waste(
        evidence, share - left, next(filter(None, places), None), time.in_model, is_net=True
    )
