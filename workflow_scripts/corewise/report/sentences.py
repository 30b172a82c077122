"""What the matrix shows, in plain sentences. Ties are called ties."""

import itertools
from collections.abc import Sequence

from corewise.analyse import ranking, words
from corewise.analyse.advice import Advice
from corewise.analyse.intervals import Estimate
from corewise.analyse.study import Outcome, Study


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else list(names)
    return " or ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _front(scored: Sequence[tuple[str, Estimate]]) -> tuple[str, Estimate, list[str]]:
    """The top name and score, and the names that the rounds cannot part from it."""
    (name, top), *rest = sorted(scored, key=lambda pair: -pair[1].value)
    tied = [
        other for other, score in rest if not top.beats(score) or score.value > 0.98 * top.value
    ]
    return name, top, tied


def _winner(study: Study, what: str, scores: Sequence[tuple[Outcome, Estimate]]) -> str:
    scored = [(words.describe(outcome.cell, study.work), score) for outcome, score in scores]
    if not any(outcome.cell == study.work.serial for outcome, _ in scores):
        scored.append(("one thread", Estimate(1.0, 1.0, 1.0)))
    name, top, tied = _front(scored)
    figure = "" if name == "one thread" else f", at {top} the speed of one thread"
    if top.low is None or all(score.low is None for _, score in scores):
        return f"{what}: {name} is ahead{figure}, but one round cannot tell a lead from luck."
    if tied:
        return (
            f"{what}: a tie. In front is {name}{figure}, "
            f"but the rounds cannot part it from {_listed(tied)}."
        )
    return f"{what}: {name} wins{figure}."


def what_won(study: Study) -> list[str]:
    work = study.work
    ran = [outcome for outcome in study.cells if outcome.ok]
    fair = [o for o in ran if o.cell == work.default or not ranking.objection(o, work)]
    if not fair:
        return []
    found = [
        _winner(study, "Throughput", [(outcome, outcome.ratio) for outcome in fair]),
        _winner(study, "Latency", [(outcome, outcome.latency_ratio) for outcome in fair]),
    ]
    top = max(outcome.ratio.value for outcome in fair)
    barred = sorted((o for o in ran if o.ratio.value > top), key=lambda o: -o.ratio.value)
    found += [
        f"Faster, but not recommended: {words.describe(o.cell, work)} reached {o.ratio}, but "
        f"{ranking.objection(o, work)}."
        for o in barred[:3]
    ]
    return found


def best_of_sweeps(advice: Sequence[Advice]) -> list[str]:
    """Sweep values have no common baseline, so this compares plain rates, with their noise."""
    found = []
    swept = sorted(
        (each.study for each in advice if each.study.work.swept),
        key=lambda study: (study.work.name, study.machine.label),
    )
    for (name, _), group in itertools.groupby(swept, lambda s: (s.work.name, s.machine.label)):
        rates, steps = [], []
        for study in group:
            work = study.work
            fair = [o for o in study.cells if o.ok and not ranking.objection(o, work)]
            value = words.title(work).removeprefix(name).strip()[1:-1]
            if fair:
                best = max(fair, key=lambda outcome: outcome.ratio.value)
                rates.append((f"{value} ({words.describe(best.cell, work)})", best.own.rate))
                steps.append((min(outcome.own.latency_p50_s for outcome in fair), value))
        if len(rates) > 1:
            first, top, tied = _front(rates)
            tie = f", in a tie with {_listed(tied)}" if tied else ""
            found.append(
                f"{name}: the most items a second, {words.rate(top.value)}, came at {first}{tie}; "
                f"the quickest step, {words.duration(min(steps)[0])}, at {min(steps)[1]}."
            )
    return found
