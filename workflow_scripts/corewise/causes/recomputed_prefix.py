"""It gives the model the whole sequence again for each new token."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste


@dataclass(frozen=True)
class WholeSequenceAgain(Evidence):
    model: str
    positions: int
    gain: float

    def wording(self) -> Wording:
        return Wording(
            "It computes all the earlier tokens again for each new one.",
            f"Each call of its {self.model} gets the last call's {self.positions:,} tokens and one "
            f"more. On one token alone it ran {self.gain:.1f}× as fast.",
            "Keep each attention layer's keys and values from call to call (a KV cache), and give "
            "the model only the new token. `corewise prove` checks such an edit.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    model = max(time.sightings.models, key=lambda one: one.last_token_gain or 0, default=None)
    if model is None or not model.last_token_gain or not model.callers:
        return None
    lost = time.in_model.share * (1 - 1 / model.last_token_gain)
    evidence = WholeSequenceAgain(model.name, model.positions, model.last_token_gain)
    return waste(evidence, lost, model.callers[-1], time.in_model, ("one_sample",), is_net=True)
