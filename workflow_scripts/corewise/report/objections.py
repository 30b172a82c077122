"""The words for why a cell is not recommended."""

from corewise.analyse.objections import Ground, Objection, objection
from corewise.analyse.study import Outcome
from corewise.measure.target import Target

# From an error of ten times the output's size, a percentage says nothing more.
ENTIRELY = 10


def why_barred(outcome: Outcome, target: Target) -> str | None:
    found = objection(outcome, target)
    return _clause(found) if found else None


def _clause(objection: Objection) -> str:
    found = objection.found
    match objection.ground:
        case Ground.OTHER_WORK:
            return "another batch size is other work"
        case Ground.REPEATS_WORK:
            return "copies of a command repeat its work"
        case Ground.SAME_DATA:
            return "its workers all read the same data"
        case Ground.UNLIKE_OUTPUT:
            return "its output is NaN or has another shape, which `allow` cannot accept"
        case Ground.LOSS_NOT_FINITE:
            return "its loss becomes NaN or infinite, which `allow` cannot accept"
        case Ground.CHANGES_RESULTS:
            names = ", ".join(objection.to_allow)
            return f"it changes the results{_by(found)}; `allow: [{names}]` accepts that"
        case Ground.OVER_ERROR if found is None:
            return "its results could not be compared, so it may be above max_error"
        case Ground.OVER_ERROR:
            return f"it changes the results{_by(found)}, above max_error"
        case Ground.WORSE_SCORE:
            scores = f"from {objection.baseline:.4g} to {found:.4g}"
            return f"its score falls {scores}, by more than max_score_drop"
        case Ground.WORSE_LOSS:
            return f"in equal time its loss is {found:.3g}, against {objection.baseline:.3g}"
        case Ground.MEMORY_UNKNOWN:
            return "its memory cannot be read here, so it may be above max_memory_mb"
        case Ground.OVER_MEMORY:
            return f"it needs {found:,.0f} MiB, above max_memory_mb"
        case Ground.OVER_LATENCY:
            return f"its slow steps take {found:.3g} s, above max_latency_p95_s"


def _by(error: float | None) -> str:
    if error is None:
        return ""
    return f" by {error:.2%}" if error < ENTIRELY else " entirely"
