"""It computes or prepares gradients that nothing uses."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste
from corewise.profile.time_use import TimeUse

# A smaller difference between a few calls with and without is noise.
LEAST_GAIN = 1.1


@dataclass(frozen=True)
class NoBackward(Evidence):
    model: str
    gain: float | None
    """Of a call under `no_grad`."""

    def wording(self) -> Wording:
        cost = "That costs memory, but no time that we could measure."
        if self.gain:
            cost = f"Without that, a call ran {self.gain:.1f}× as fast."
        return Wording(
            "It prepares for gradients that it never computes.",
            f"Its {self.model} keeps what a backward pass needs, and none follows. {cost}",
            "Call the model inside `with torch.inference_mode():`.",
        )


@dataclass(frozen=True)
class StrayGradients(Evidence):
    stray_share: float
    """Of the weights that get gradients."""
    backward_share: float

    def wording(self) -> Wording:
        return Wording(
            "It computes gradients that no optimizer uses.",
            f"{self.stray_share:.0%} of the weights that get gradients are in no optimizer, and "
            f"the backward pass takes {self.backward_share:.0%} of the time.",
            "Freeze those weights with `requires_grad_(False)`, or run that part under "
            "`torch.no_grad()`.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    return _strays(time) if time.sightings.has_backward else _no_backward(time)


def _no_backward(time: TimeUse) -> Suspicion | None:
    keeping = [model for model in time.sightings.models if model.keeps_graph]
    # It may be collecting an episode, and train on that later.
    if not keeping or time.sightings.optimizers:
        return None
    model = max(keeping, key=lambda one: one.no_grad_gain or 0)
    gain, place = model.no_grad_gain, model.callers[-1] if model.callers else None
    evidence = NoBackward(model.name, gain if gain and gain >= LEAST_GAIN else None)
    lost = time.in_model.share * (1 - 1 / (evidence.gain or 1))
    footnote = Suspicion(evidence, lost, is_footnote=True, place=place, is_timed=True)
    return waste(evidence, lost, place) or footnote


def _strays(time: TimeUse) -> Suspicion | None:
    optimizers = time.sightings.optimizers
    first = max(optimizers, key=lambda one: one.stray_weights, default=None)
    if first is None or not first.stray_weights:
        return None
    held = sum(one.weights for one in optimizers)
    stray_share = first.stray_weights / (first.stray_weights + held)
    backward = time.whole.phase("backward").share
    place = first.stray_caller or first.made
    return waste(StrayGradients(stray_share, backward), stray_share * backward, place)
