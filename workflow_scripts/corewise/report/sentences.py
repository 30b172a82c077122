"""What the matrix shows, in plain sentences. Ties are called ties."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from corewise.analyse.intervals import EXACTLY_ONE, Estimate
from corewise.analyse.objections import objection
from corewise.analyse.probes import WORTHWHILE
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import is_tie
from corewise.report import words
from corewise.report.answer import Answer
from corewise.report.why_no_faster import THE_GIL, why_no_faster


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else list(names)
    *others, last = shown
    return f"{', '.join(others)} or {last}" if others else last


class Scored(NamedTuple):
    name: str
    score: Estimate


def _front(field: Sequence[Scored]) -> tuple[str, Estimate, list[str]]:
    """The top name and score, and the names that tie with it."""
    top, *rest = sorted(field, key=lambda one: -one.score.value)
    return top.name, top.score, [other.name for other in rest if is_tie(other.score, top.score)]


def _winner(study: Study, what: str, scores: Sequence[tuple[Outcome, Estimate]]) -> str:
    scored = [Scored(words.describe(o.cell, study.target), score) for o, score in scores]
    if not any(outcome.cell == study.work.serial for outcome, _ in scores):
        scored.append(Scored("one thread", EXACTLY_ONE))
    name, top, tied = _front(scored)
    figure = "" if name == "one thread" else f", at {top} the speed of one thread"
    if top.low is None or all(score.low is None for _, score in scores):
        return f"{what}: {name} is ahead{figure}, but one round cannot tell a lead from luck."
    if tied and top.is_useless:
        return f"{what}: too noisy to call. In front is {name}{figure}."
    if tied:
        return (
            f"{what}: a tie. In front is {name}{figure}, "
            f"but the rounds cannot part it from {_listed(tied)}."
        )
    return f"{what}: {name} wins{figure}."


def _fair(study: Study) -> list[Outcome]:
    ran, default = study.comparable, study.work.default
    fair = [o for o in ran if o.cell == default or not objection(o, study.target)]
    raced = [outcome for outcome in fair if len(outcome.rounds) > 1]
    return raced if any(outcome.order.stage == "tune" for outcome in raced) else fair


def what_won(study: Study) -> list[str]:
    if not (fair := _fair(study)):
        return []
    return [
        _winner(study, "Throughput", [(outcome, outcome.ratio) for outcome in fair]),
        _winner(study, "Latency", [(outcome, outcome.latency_ratio) for outcome in fair]),
        *not_recommended(study),
    ]


def about_the_gil(study: Study) -> str:
    """What a few Python threads showed, where that is clear."""
    threaded = [o for o in study.comparable if o.cell.mode == "threading" and o.cell.threads > 1]
    if not threaded:
        return ""
    fewest = min(threaded, key=lambda outcome: outcome.cell.threads)
    ran = f"{fewest.cell.threads} Python threads ran {fewest.ratio.value:.1f}× as fast as one."
    if fewest.ratio.above(WORTHWHILE):
        if fewest.own.read_back.gil is False:
            return f"{ran} This Python has no GIL."
        return (
            f"{ran} A thread lets go of the GIL while it waits, and also inside torch's operators, "
            "so the others can run meanwhile."
        )
    if why_no_faster(fewest, study) == THE_GIL:
        return f"{ran} Only the thread that holds the GIL may run Python, so they take turns."
    return ""


def not_recommended(study: Study) -> list[str]:
    top = max((outcome.ratio.value for outcome in _fair(study)), default=math.inf)
    faster = [o for o in study.comparable if o.ratio.value > top and o is not study.default]
    return [
        f"Faster, but not recommended: {words.describe(o.cell, study.target)} reached {o.ratio}, "
        f"but {barred.reason}."
        for o in faster
        if (barred := objection(o, study.target))
    ][:3]


def best_of_sweeps(answers: Sequence[Answer]) -> list[str]:
    """Sweep values have no common baseline, so this compares plain rates, with their noise."""
    found = []
    swept = sorted(
        (each.study for each in answers if each.study.work.swept),
        key=lambda study: (study.work.name, study.machine.label),
    )
    for (name, _), group in itertools.groupby(swept, lambda s: (s.work.name, s.machine.label)):
        rates, steps = [], []
        for study in group:
            work = study.work
            fair = [o for o in study.cells if o.ok and not objection(o, study.target)]
            value = words.title(work).removeprefix(name).strip()[1:-1]
            if fair:
                best = max(fair, key=lambda outcome: outcome.ratio.value)
                way = words.describe(best.cell, study.target)
                rates.append(Scored(f"{value} ({way})", best.own.rate))
                steps.append((min(outcome.own.latency_p50_s for outcome in fair), value))
        if len(rates) > 1:
            first, top, tied = _front(rates)
            tie = f", in a tie with {_listed(tied)}" if tied else ""
            quickest_s, quickest = min(steps)
            found.append(
                f"{name}: the most items a second, {words.rate(top.value)}, came at {first}{tie}; "
                f"the quickest step, {words.duration(quickest_s)}, at {quickest}."
            )
    return found
