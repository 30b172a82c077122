"""It gives the model one sample at a time."""

from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    waste,
)
from corewise.profile.stacks import MODELS_PHASES

# A large model gains this much from a batch too, and that is no fault of the loop's.
LEAST_GAIN = 1.6


@dataclass(frozen=True)
class OneAtATime(Evidence):
    model: str
    gain: float
    is_from_loader: bool

    def wording(self) -> Wording:
        remedy = "If the samples do not depend on each other, stack them and call the model once."
        if self.is_from_loader:
            remedy = "Raise the loader's `batch_size`; in training that changes what is learnt."
        return Wording(
            "It gives the model one sample at a time.",
            f"With a batch, its {self.model} ran {self.gain:.1f}× as fast for each sample.",
            remedy,
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    model = max(time.sightings.models, key=lambda one: one.batch_gain or 0, default=None)
    if model is None or model.batch_gain is None or model.batch_gain < LEAST_GAIN:
        return None
    loader = next((one for one in time.sightings.loaders if one.batch_size == 1), None)
    loop = next((frame for frame in model.callers[::-1] if frame.in_loop), None)
    if not (loader or loop):  # as in a server, which has one request at a time
        return None
    place = (time.mention("batch size") or loader.made) if loader else loop
    # Calling the model, and what is done to each sample around that, shrink alike.
    caller = model.callers[-1].key if model.callers else None
    part = time.whole.where(
        lambda stack: stack.phase in MODELS_PHASES or (stack.line and stack.line.key == caller)
    )
    lost = part.share * (1 - 1 / model.batch_gain)
    evidence = OneAtATime(model.name, model.batch_gain, loader is not None)
    found = waste(evidence, lost, place, part, is_net=True)
    # Samples that depend on each other cannot be batched, and then small operations still hold.
    return found and replace(found, explains=("costly_optimizer",))
