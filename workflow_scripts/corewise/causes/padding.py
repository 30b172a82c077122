"""Much of what its model computes is padding."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    waste,
)

# Padding each batch only to its own longest sample would remove this much.
LEAST_SPARE_COLUMNS = 0.3
# Batches that are sorted by length within a hundred samples still have up to this much.
LEAST_PADDING = 0.35
# These skip the padding.
PACKERS = r"pack_padded|nested"


@dataclass(frozen=True)
class Padded(Evidence):
    share: float
    """Of the positions."""
    spare_columns: float
    is_fixed_length: bool

    def wording(self) -> Wording:
        evidence = f"{self.share:.0%} of the positions that the model computes are padding"
        remedy = (
            "Sort the samples by length before they are batched, and put the results back in order."
        )
        if self.is_fixed_length:
            evidence += f", and {self.spare_columns:.0%} lie beyond their batch's longest sample"
            remedy = (
                "Pad each batch only to its longest sample, in a collate function such as "
                "`DataCollatorWithPadding`, and put samples of like length together."
            )
        return Wording("Its inputs are mostly padding.", f"{evidence}.", remedy)


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    model = max(time.sightings.models, key=lambda one: one.padding, default=None)
    if model is None or time.operator_share(PACKERS):
        return None
    is_fixed_length = model.spare_columns >= LEAST_SPARE_COLUMNS
    if not is_fixed_length and model.padding < LEAST_PADDING:
        return None
    made = next((loader.made for loader in time.sightings.loaders), None)
    called = model.callers[-1] if model.callers else None
    places = [time.mention("padding"), made] if is_fixed_length else [made, time.mention("padding")]
    place = next(filter(None, places), called)
    evidence = Padded(model.padding, model.spare_columns, is_fixed_length)
    # Attention's cost falls faster than its positions do.
    saved = max(model.padding, 1 - 1 / (model.trimmed_gain or 1))
    return waste(evidence, time.in_model.share * saved, place, time.in_model, is_net=True)
