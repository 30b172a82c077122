"""Why a cell did not scale, short enough for a table."""

from corewise.analyse.study import Outcome, Study
from corewise.diagnose.shortfall import Limit, shortfall
from corewise.report import words


def why_no_faster(outcome: Outcome, study: Study) -> str:
    found = shortfall(outcome, study)
    if found is None:
        return ""
    return {
        Limit.GIL: "the GIL",
        Limit.EVENT_LOOP: "one event loop",
        Limit.LITTLE_LOADING: f"little to load ({found.figure:.0%})",
        Limit.CORES: f"only {words.count(found.figure, 'core')}",
        Limit.CROWDING: f"crowding on {words.count(found.figure, 'core')}",
        Limit.OVERHEAD: f"{found.figure:.1f}× the CPU an item",
        Limit.IDLE: "idle cores",
    }[found.limit]
