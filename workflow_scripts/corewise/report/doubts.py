"""The words for why a gain cannot be told, each with what would settle it."""

from corewise.analyse import doubts
from corewise.analyse.study import Study
from corewise.records.cells import Cell
from corewise.report import words

HEADLINE = "We cannot tell what would be faster, and recommend nothing."
ONLY_BURSTS = "The table's figures hold only for short bursts."


def doubt_text(found: doubts.Doubt, study: Study) -> str:
    def name(cell: Cell) -> str:
        return words.describe(cell, study.target)

    match found:
        case doubts.IdleRuns(first_s, later_s):
            return (
                f"Its first run took {words.duration(first_s)} and later ones "
                f"{words.duration(later_s)}, so they do not do the same work: it seems to resume "
                "from what it wrote. Delete that and set `writes: private`, or send it to "
                "$COREWISE_SCRATCH."
            )
        case doubts.FailsLater(long_round, reason):
            return f"With {name(long_round.cell)} a longer run failed: {reason}. {ONLY_BURSTS}"
        case doubts.NotSteady(winner, long_round):
            return (
                f"The work is not steady: {name(winner.cell)} ran {winner.ratio} as fast "
                f"in short turns, and {long_round.ratio.value:.2f}× with no rest, as when a queue "
                f"fills or a rate limit sets in. {ONLY_BURSTS} Time a whole run of each way."
            )
        case doubts.SharedState(winner, threaded):
            return (
                f"Its steps share a state: with {name(threaded.cell)} the results change, and "
                f"{name(winner.cell)}, which ran {winner.ratio} as fast, would each keep a state "
                f"of their own. Guard it with a lock, or accept that with "
                f"`allow: [{winner.cell.mode}]`."
            )
