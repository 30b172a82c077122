"""The words for why a gain cannot be told, each with what would settle it."""

from corewise.analyse import doubts
from corewise.analyse.study import Study
from corewise.records.cells import Cell
from corewise.report import words
from corewise.report.timing import pause_in_words

HEADLINE = "We cannot tell what would be faster, and recommend nothing."
ONLY_BURSTS = "The table's figures hold only for short bursts."


def doubt_text(found: doubts.Doubt, study: Study) -> str:
    def name(cell: Cell) -> str:
        return words.describe(cell, study.target)

    longer = "Time a whole run of each way to settle it."
    match found:
        case doubts.IdleRuns(first_s, later_s):
            return (
                f"Its first run took {words.duration(first_s)} and later ones "
                f"{words.duration(later_s)}, so they do not do the same work: it seems to resume "
                "from what it wrote. Delete that and set `writes: private`, or send it to "
                "$COREWISE_SCRATCH."
            )
        case doubts.FailsLater(cell, reason):
            return f"With {name(cell)} it failed in a longer run: {reason}. {ONLY_BURSTS}"
        case doubts.RunsOut(drift):
            return (
                f"The work is not steady: within seconds its steps became {drift.change:,.0f} "
                "times as quick, as if its data had run out. The table's figures may count such "
                "empty steps. Give it data that repeats."
            )
        case doubts.Drifts(cell, drift):
            return (
                f"The work is not steady: with {name(cell)} its pace went to {drift.change:.2f}× "
                f"of what it was within {drift.late_from:,} steps, as when a queue fills, a rate "
                f"limit sets in or a cache warms. {ONLY_BURSTS} {longer}"
            )
        case doubts.Fades(cell, change):
            return (
                f"The work is not steady: with {name(cell)} and no rest it keeps only {change:.0%} "
                f"of the pace that it has in short turns. {ONLY_BURSTS} {longer}"
            )
        case doubts.AtOdds(final, expected):
            return (
                f"The final rounds are at odds with the matrix: {name(final.cell)} ran "
                f"{final.ratio} as fast as today in them, and {expected} before. The work or the "
                "machine is not steady; run again with --forceall."
            )
        case doubts.BeyondCores(outcome, most):
            return (
                f"{name(outcome.cell)} ran {outcome.ratio} as fast as one thread, which is more "
                f"than the {most:.3g}× that its threads and cores allow. It may be doing less "
                "work; check what it writes and prints when run that way."
            )
        case doubts.SharedState(winner, threaded):
            return (
                f"Its steps share a state: with {name(threaded.cell)} the results change, and "
                f"{name(winner.cell)}, which ran {winner.ratio} as fast, would each keep a state "
                f"of their own. Guard it with a lock, or accept that with "
                f"`allow: [{winner.cell.mode}]`."
            )
        case doubts.MayReverse(winner, cycle):
            return (
                f"Its steps ran {winner.ratio} as fast with {name(winner.cell)}, but the rounds "
                f"left out {pause_in_words(cycle)}, which could reverse that. {_more_time(study)}"
            )
        case doubts.Reverses(winner, gain):
            return (
                f"Its first steps ran {winner.ratio} as fast with {name(winner.cell)}, but a whole "
                f"epoch, with what follows it, only {gain:.2f}×."
            )
    raise TypeError(found)


def _more_time(study: Study) -> str:
    if study.work.stop_after:
        return "Set `stop_after: auto`, or raise it."
    return "Raise `budget`, or time it whole." if study.work.goal.tune else "Time it whole."
