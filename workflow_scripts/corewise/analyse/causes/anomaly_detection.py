"""Autograd's anomaly detection is on."""

from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    LEAST_WASTE,
    Evidence,
    Suspicion,
    waste,
)

# It records a traceback for each operation, and checks each gradient for NaN.
TRACEBACKS = "torch/fx/traceback.py"
CHECKS = r"aten::_?(isnan|is_any_true|any|item)$"


@dataclass(frozen=True)
class DetectsAnomalies(Evidence):
    share: float


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    part = time.whole.where(lambda stack: stack.calls("format_stack", within=TRACEBACKS))
    if not (time.sightings.detects_anomalies or part.stretches > 1):
        return None
    share = min(1.0, part.share + time.operator_share(CHECKS))
    # The checks' calls and the copies of the tracebacks cost more than these two show.
    lost = max(LEAST_WASTE, share)
    found = waste(DetectsAnomalies(share), lost, time.mention("anomalies"), time.in_model)
    return replace(found, ceiling=None) if found and share < LEAST_WASTE else found
