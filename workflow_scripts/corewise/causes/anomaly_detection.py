"""Autograd's anomaly detection is on."""

from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    LEAST_WASTE,
    Evidence,
    Suspicion,
    Wording,
    waste,
)

# It records a traceback for each operation, and checks each gradient for NaN.
TRACEBACKS = "torch/fx/traceback.py"
CHECKS = r"aten::_?(isnan|is_any_true|any|item)$"


@dataclass(frozen=True)
class DetectsAnomalies(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "Anomaly detection, which is meant for debugging, is on.",
            "It records a traceback for every operation and checks every gradient, which takes "
            f"{self.share:.0%} of the time or more.",
            "Turn it off, until a NaN has to be found.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    part = time.whole.where(lambda stack: stack.calls("format_stack", within=TRACEBACKS))
    if not (time.sightings.detects_anomalies or part.stretches > 1):
        return None
    checks = time.operator_share(CHECKS)
    share = min(1.0, part.share + checks)
    # It also slows autograd itself, which shows only as time between the operators.
    most = max(share, time.between_operators + checks)
    place, lost = time.mention("anomalies"), max(LEAST_WASTE, most)
    found = waste(DetectsAnomalies(share), lost, place, time.in_model, explains=("small_ops",))
    return replace(found, ceiling=None) if found and most < LEAST_WASTE else found
