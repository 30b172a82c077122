"""Today's run may take page faults in some launches only, and then has two speeds."""

import statistics

from corewise.analyse.facts import MANY_FAULTS_PER_S
from corewise.analyse.study import Outcome, Study

# A launch whose heap is never trimmed takes a few dozen faults a second.
FEW_FAULTS_PER_S = MANY_FAULTS_PER_S / 10


def gain_over_lucky(study: Study, final: Outcome) -> float | None:
    """The finalist's pace over that of today's launches with next to no faults.

    None unless there were such launches, and the final rounds met others. A rehearsal's pace is
    that of the whole job, which no pace of steps can be held against.
    """
    if final.rehearsals:
        return None
    usual_faults_per_s = final.baseline.typical(lambda side: side.counters.faults_per_s)
    if study.default is None or (usual_faults_per_s or 0) < MANY_FAULTS_PER_S:
        return None
    lucky_rates = [
        side.items_per_s
        for side in (*study.default.own.records, *final.baseline.records)
        if side.counters.faults_per_s is not None and side.counters.faults_per_s < FEW_FAULTS_PER_S
    ]
    return final.own.rate.value / statistics.median(lucky_rates) if lucky_rates else None
