"""Which cells may be recommended, and which of them leads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corewise.analyse.effort import Effort, effort, equals_today
from corewise.analyse.facts import FILLS_CORES
from corewise.analyse.intervals import EXACTLY_ONE, Estimate
from corewise.analyse.objections import objection
from corewise.analyse.probes import WORTHWHILE
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import is_close, is_tie
from corewise.analyse.whole_job import Standing, WholeJob
from corewise.records.cells import Cell
from corewise.records.work import Work

# To spare the user another mode, interpreter, compiler or more workers, a tie may cost this much
# speed. One more setting is no such burden.
EASIER_SHARE = 0.93
# A lead that is smaller, against one thread, seldom survives the final rounds.
WORTH_A_CHANGE = 1.05


@dataclass(frozen=True)
class Candidate:
    cell: Cell
    score: Estimate
    outcome: Outcome | None = None

    @classmethod
    def of(cls, outcome: Outcome, work: Work) -> "Candidate":
        return cls(outcome.cell, score(outcome, work), outcome)


def score(outcome: Outcome, work: Work) -> Estimate:
    """How many times better than its baseline, by the user's goal."""
    if work.goal.goal == "latency":
        return outcome.latency_ratio
    return outcome.ratio


def candidates(study: Study) -> list[Candidate]:
    """All that may be recommended, scored against serial."""
    work, default = study.work, study.default
    if default is None:
        return []
    usable = [o for o in study.outcomes if o.ok and not objection(o, study.target)]
    found = {o.cell: Candidate.of(o, work) for o in usable if o.order.against == "serial"}
    # A probe that helped is a candidate too, unless it takes a mode that the user left out.
    modes = {"default", "intra_op", *(cell.mode for cell in found)}
    for outcome in usable:
        is_welcome = work.goal.tune or outcome.cell.mode in modes
        if outcome.order.stage == "probe" and is_welcome and outcome.ratio.value > WORTHWHILE:
            chained = score(outcome, work).times(score(default, work))
            found.setdefault(outcome.cell, Candidate(outcome.cell, chained, outcome))
    if score(default, work).value * WORTH_A_CHANGE < 1:
        found.setdefault(work.serial, Candidate(work.serial, EXACTLY_ONE))
    found.pop(work.default, None)
    return [candidate for cell, candidate in found.items() if not equals_today(study, cell)]


def leader(field: Sequence[Candidate], work: Work) -> Candidate | None:
    """The simplest of those that are as good as the fastest."""
    if not field:
        return None
    top = max(field, key=lambda candidate: candidate.score.value)

    def is_as_good(other: Candidate) -> bool:
        if is_close(other.score.value, top.score.value):
            return True
        differs_only_in_count = replace(other.cell, threads=top.cell.threads) == top.cell
        is_smaller = differs_only_in_count and other.cell.threads < top.cell.threads
        is_easier = is_smaller or effort(other.cell, work) < effort(top.cell, work)
        costs_little = other.score.value >= EASIER_SHARE * top.score.value
        is_enough = is_smaller and _leaves_no_core(other.outcome, top.outcome)
        return is_easier and (costs_little or is_enough) and is_tie(other.score, top.score)

    def simplest_first(candidate: Candidate) -> tuple[Effort, int, int, float]:
        cell = candidate.cell
        return effort(cell, work), len(cell.settings), cell.threads, -candidate.score.value

    return min(filter(is_as_good, field), key=simplest_first)


def proven(study: Study) -> list[Outcome]:
    """The final rounds' cells that may be recommended. A script's must pass its rehearsal too."""
    job = WholeJob(study)
    return [
        final
        for final in faster(study)
        if not job.results(final) or job.standing(final) is Standing.GOOD
    ]


def faster(study: Study, stage: str = "confirm") -> list[Outcome]:
    """Those of a stage against `default` that beat it, and to which nothing objects so far."""

    def is_proven(outcome: Outcome) -> bool:
        gain = score(outcome, study.work).value
        return outcome.ratio.above(1) and gain > 1 and not is_close(gain, 1)

    usable = [o for o in study.stage(stage) if o.ok and not objection(o, study.target)]
    return list(filter(is_proven, usable))


def winner(outcomes: Sequence[Outcome], work: Work) -> Outcome | None:
    """Of those with most rounds. One that left early met the machine in only some of its moods."""
    most = max((len(outcome.rounds) for outcome in outcomes), default=0)
    first = leader([Candidate.of(one, work) for one in outcomes if len(one.rounds) == most], work)
    return first.outcome if first else None


def _leaves_no_core(fewer: Outcome | None, more: Outcome | None) -> bool:
    """Whether the cores are full, and no fuller with more workers. A lead is then likely luck."""
    if fewer is None or more is None:
        return False
    cores, busy = fewer.rounds[0].machine.usable, fewer.own.cores_busy
    is_full = fewer.cell.threads >= cores and busy >= FILLS_CORES * cores
    return is_full and busy >= EASIER_SHARE * more.own.cores_busy
