"""What may have spoilt a result, each with its remedy."""

import statistics
from collections.abc import Callable, Iterator, Sequence

from corewise.analyse.facts import MANY_FAULTS_PER_S, of_default
from corewise.analyse.objections import objection
from corewise.analyse.ranking import proven, winner
from corewise.analyse.study import Outcome, Study
from corewise.analyse.suspicion import either
from corewise.analyse.whole_job import WholeJob
from corewise.records.rounds import UNLIKE
from corewise.records.work import Work
from corewise.report import words
from corewise.report.timing import pause_in_words

# The half-width of an interval from which a speedup says little.
NOISY = 1.25
# Past this share of `stop_after`, a start that is a little slower leaves no steps at all.
START_UP_SHARE = 0.75
# A launch whose heap is never trimmed takes a few dozen faults a second.
FEW_FAULTS_PER_S = MANY_FAULTS_PER_S / 10
# More would bury the remedy.
MOST_NAMED = 3


def warnings_for(study: Study) -> list[str]:
    kinds = (_about_cells, _about_pauses, _about_lucky_launches, _about_the_baseline)
    return [warning for kind in kinds for warning in kind(study)]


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


def _about_cells(study: Study) -> Iterator[str]:
    work, ran = study.work, [outcome for outcome in study.outcomes if outcome.ok]
    records = [record for outcome in ran for record in outcome.own.records]

    def where(applies: Callable[[Outcome], object]) -> str:
        return _named(list(filter(applies, ran)), work)

    if cells := where(lambda one: one.is_disturbed):
        yield (
            f"Other programs took up to {max(one.disturbance for one in ran):.1f} cores while "
            f"these were measured, which understates parallel speedups: {cells}. Stop them and "
            "run again with --forceall."
        )
    if cells := where(lambda one: _is_noisy(one, study)):
        yield (
            f"The rounds leave these uncertain by more than {NOISY - 1:.0%}: {cells}. "
            f"To narrow them, {more_rounds(work)}."
        )
    cells = where(lambda one: not all(each.paired or each.clashed for each in one.rounds))
    if cells and not study.target.runs_apart:
        yield (
            "Two sides did not fit in memory together, so these ran one after the other, and "
            f"drift in the machine's speed does not cancel: {cells}. Free some memory, or raise "
            "`rounds`."
        )
    if cells := where(lambda one: any(each.clashed for each in one.rounds)):
        yield (
            "Two copies of it fail side by side, over a port or a socket, so these ran one after "
            f"the other, and drift in the machine's speed does not cancel: {cells}."
        )
    if cells := where(lambda one: any(side.overruled for side in one.own.records)):
        names = sorted({name for record in records for name in record.overruled})
        yield (
            f"The command sets {', '.join(names)} itself, so these did not run as asked: "
            f"{cells}. Take that out of the script, or put it in front of the command."
        )
    if (limit_s := work.stop_after) and (
        cells := where(lambda one: (one.startup_s or 0) > START_UP_SHARE * limit_s)
    ):
        yield (
            f"Start-up used up most of the {limit_s:g} s of `stop_after`, so few steps were "
            f"timed in: {cells}. Raise it, or set it to auto."
        )
    if cells := where(lambda one: any(side.unsharded for side in one.own.records)):
        yield (
            "The iterable dataset does not shard itself, so workers read the same data in: "
            f"{cells}. Split it by torch.utils.data.get_worker_info() or by rank."
        )
    if refused := [address for record in records for address in record.refused]:
        yield (
            f"It tried to connect to {min(refused)}, and went on without. If its real job does "
            "other work with that connection, pass --network: each run will then really connect."
        )
    if cells := where(lambda one: one.own.read_back.free_threaded and one.own.read_back.gil):
        yield (
            f"This Python is free-threaded, but the GIL was on in: {cells}. An extension or "
            "PYTHON_GIL=1 turned it back on; PYTHON_GIL=0 overrides that, at your own risk."
        )


def _about_pauses(study: Study) -> Iterator[str]:
    cycle = study.steps.cycle if study.steps else None
    is_unsteady = any(final.order.cycle_steps for final in study.stage("confirm"))
    short = [outcome for outcome in study.cells if outcome.ok and not outcome.order.cycle_steps]
    if cycle and not (cycle.steps or WholeJob(study).is_mapped):
        yield (
            f"The timed steps of some or all ways leave out {pause_in_words(cycle)}. Their rates "
            "and gains hold only for the steps between such pauses."
        )
    elif is_unsteady and short:
        cells = _named(short, study.work)
        yield f"The work is not steady, so these rows hold only for short bursts: {cells}."


def _about_lucky_launches(study: Study) -> Iterator[str]:
    """Today's run may take page faults in some launches only, and then has two speeds."""
    final = winner(proven(study), study.work)
    if final is None or final.rehearsals or study.default is None:  # a whole job has no such pace
        return
    usual_faults_per_s = final.baseline.typical(lambda side: side.counters.faults_per_s)
    lucky_rates = [
        side.items_per_s
        for side in (*study.default.own.records, *final.baseline.records)
        if side.counters.faults_per_s is not None and side.counters.faults_per_s < FEW_FAULTS_PER_S
    ]
    if not lucky_rates or (usual_faults_per_s or 0) < MANY_FAULTS_PER_S:
        return
    gain = final.own.rate.value / statistics.median(lucky_rates)
    if NOISY * gain < final.ratio.value:
        cell = words.brief(final.cell, study.work)
        yield (
            "As it is, it takes many page faults in some launches, and next to none in others. If "
            f"yours is such a lucky one, expect about {gain:.1f}× from: {cell}."
        )


def _about_the_baseline(study: Study) -> Iterator[str]:
    if (facts := of_default(study)) and facts.unread:
        yield unread_counters(facts.unread)
    if study.default and (study.default.output_error or 0) >= UNLIKE:
        yield (
            "Its own output is NaN, or changes its shape from run to run, so no other output can "
            "be checked against it. Mend that, or have the step return nothing."
        )
    elif study.default and study.default.differs:
        yield (
            "Your own run and the serial one give different outputs, so the work may be random "
            "or depend on the clock. Ways whose output differs are recommended only under `allow`."
        )


def _is_noisy(outcome: Outcome, study: Study) -> bool:
    """Only of what the answer rests on. A script's answer opens with its interval."""
    ratio, default = outcome.ratio, study.default
    if (ratio.high or 0) <= NOISY * ratio.value or outcome.rehearsals:
        return False
    finals = [final for final in study.stage("confirm") if final.ok]
    if chosen := winner(proven(study), study.work):
        return outcome is chosen
    if outcome.order.stage != "matrix":
        return outcome.order.stage == "confirm"
    if objection(outcome, study.target) or any(final.cell == outcome.cell for final in finals):
        return False
    return default is None or not ratio.below(default.ratio.value)


def _named(outcomes: Sequence[Outcome], work: Work) -> str:
    names = list(dict.fromkeys(words.brief(outcome.cell, work) for outcome in outcomes))
    shown = "; ".join(names[:MOST_NAMED])
    return f"{shown} and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else shown
