"""The words for what may have spoilt a result, each with its remedy."""

from collections.abc import Sequence

from corewise.analyse.cautions import NOISY, Caution, Concern, disturbance, overruled, refused
from corewise.analyse.study import Outcome
from corewise.analyse.suspicion import either
from corewise.records.work import Work
from corewise.report import words
from corewise.report.timing import pause_in_words

# More would bury the remedy.
MOST_NAMED = 3


def unread_counters(counters: Sequence[str]) -> str:
    return (
        f"This system does not show {either(counters)}, so causes that rest on that were not "
        "looked for."
    )


def more_rounds(work: Work) -> str:
    if work.goal.tune and work.auto_rounds:
        return f"run it with `--budget {2 * work.goal.budget_s:.0f}`"
    if work.goal.tune:
        return "raise `rounds` and `budget`"
    if work.auto_rounds:
        return "give `rounds` a number above theirs"
    return "raise `rounds`"


def caution_text(caution: Caution, work: Work) -> str:
    cells = _some(caution.outcomes, work)
    pause = pause_in_words(caution.cycle) if caution.cycle else ""
    match caution.concern:
        case Concern.DISTURBED:
            return (
                f"Other programs took up to {max(map(disturbance, caution.outcomes)):.1f} cores "
                f"while these were measured, which understates parallel speedups: {cells}. Stop "
                "them and run again with --forceall."
            )
        case Concern.NOISY:
            return (
                f"The rounds leave these uncertain by more than {NOISY - 1:.0%}: {cells}. "
                f"To narrow them, {more_rounds(work)}."
            )
        case Concern.LUCKY_LAUNCHES:
            return (
                "As it is, it takes many page faults in some launches, and next to none in others. "
                f"If yours is such a lucky one, expect about {caution.gain:.1f}× from: {cells}."
            )
        case Concern.UNPAIRED:
            return (
                "Two sides did not fit in memory together, so these ran one after the other, and "
                f"drift in the machine's speed does not cancel: {cells}. Free some memory, or "
                "raise `rounds`."
            )
        case Concern.CLASHES:
            return (
                "Two copies of it fail side by side, perhaps over a port or a lock, so these ran "
                f"one after the other, and drift in the machine's speed does not cancel: {cells}."
            )
        case Concern.OVERRULED:
            names = sorted(set().union(*map(overruled, caution.outcomes)))
            return (
                f"The command sets {', '.join(names)} itself, so these did not run as asked: "
                f"{cells}. Take that out of the script, or put it in front of the command."
            )
        case Concern.PAUSE_LEFT_OUT:
            return (
                f"The timed steps of some or all ways leave out {pause}. Their rates and gains "
                "hold only for the steps between such pauses."
            )
        case Concern.ONLY_BURSTS:
            return f"The work is not steady, so these rows hold only for short bursts: {cells}."
        case Concern.MOSTLY_START_UP:
            return (
                f"Start-up used up most of the {work.stop_after:g} s of `stop_after`, so few steps "
                f"were timed in: {cells}. Raise it, or set it to auto."
            )
        case Concern.UNSHARDED:
            return (
                "The iterable dataset does not shard itself, so workers read the same data in: "
                f"{cells}. Split it by torch.utils.data.get_worker_info() or by rank."
            )
        case Concern.WENT_ON_OFFLINE:
            first, *_ = sorted(set().union(*map(refused, caution.outcomes)))
            return (
                f"It tried to connect to {first}, and went on without. If its real job does other "
                "work with that connection, pass --network: each run will then really connect."
            )
        case Concern.GIL_BACK_ON:
            return (
                f"This Python is free-threaded, but the GIL was on in: {cells}. An extension or "
                "PYTHON_GIL=1 turned it back on; PYTHON_GIL=0 overrides that, at your own risk."
            )
        case Concern.UNREAD_COUNTERS:
            return unread_counters(caution.counters)
        case Concern.UNLIKE_OUTPUT:
            return (
                "Its own output is NaN, or changes its shape from run to run, so no other output "
                "can be checked against it. Mend that, or have the step return nothing."
            )
        case Concern.RANDOM_OUTPUT:
            return (
                "Your own run and the serial one give different outputs, so the work may be random "
                "or depend on the clock. Ways whose output differs are recommended only under "
                "`allow`."
            )


def _some(outcomes: Sequence[Outcome], work: Work) -> str:
    names = list(dict.fromkeys(words.brief(outcome.cell, work) for outcome in outcomes))
    shown = "; ".join(names[:MOST_NAMED])
    return f"{shown} and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else shown
