"""Updating the weights takes much of each step."""

from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    waste,
)
from corewise.changes.optimizer import tip_for
from corewise.records.inspection import OptimizerUse

# Adam takes a tenth or two of most small models' steps.
LEAST_SHARE = 0.3


@dataclass(frozen=True)
class Updating(Evidence):
    share: float
    optimizer: OptimizerUse | None

    def wording(self) -> Wording:
        optimizer, remedy = self.optimizer, "Use larger batches, so that there are fewer updates."
        evidence = f"The optimizer takes {self.share:.0%} of the time."
        if optimizer:
            weights = f"{optimizer.weights:,} weights"
            evidence = f"{optimizer.name} takes {self.share:.0%} of the time, for {weights}."
            remedy = tip_for(optimizer.options) or remedy
        return Wording("Updating the weights takes much of each step.", evidence, remedy)


def suspect(facts: Facts) -> Suspicion | None:
    part = facts.time.whole.phase("optimizer")
    if part.share < LEAST_SHARE:
        return None
    optimizer = max(facts.time.sightings.optimizers, key=lambda one: one.weights, default=None)
    place = (optimizer and optimizer.made) or part.line
    found = waste(Updating(part.share, optimizer), part.share, place, part)
    # Its many small updates are the model's own, so more cores would still not help.
    return found and replace(found, explains=())
