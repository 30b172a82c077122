"""Turns the code that a change could rewrite into causes, or into the fix for one that is found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste
from corewise.changes import REWRITINGS
from corewise.changes.rewriting import Rewriting
from corewise.records.inspection import Opening

# These causes' figures come from an experiment or a count, and say more than a line's share.
MEASURED = ("padding", "one_sample", "recomputed_prefix")


@dataclass(frozen=True)
class Reworded(Evidence):
    said: Wording

    def wording(self) -> Wording:
        return self.said


def with_openings(found: Mapping[str, Suspicion], facts: Facts) -> dict[str, Suspicion]:
    found = dict(found)
    for change in REWRITINGS:
        own = [one for one in facts.time.inspection.openings if one.change == change.name]
        relieved = {name: found[name] for name in change.relieves if name in found}
        if own and change.headline and (suspicion := _as_a_cause(change, own, relieved, facts)):
            found[change.name] = suspicion
        elif own and not change.headline:
            for name, cause in relieved.items():
                said = cause.evidence.wording()
                remedy = f"{own[0].fix} Or: {said.remedy[0].lower()}{said.remedy[1:]}"
                found[name] = replace(cause, evidence=Reworded(said._replace(remedy=remedy)))
    return found


def _as_a_cause(
    change: Rewriting, own: Sequence[Opening], relieved: Mapping[str, Suspicion], facts: Facts
) -> Suspicion | None:
    time = facts.time
    parts = {one.place: {(one.place.file, line) for line in one.lines} for one in own}
    lines = set().union(*parts.values())
    first = max(own, key=lambda one: time.share_of(parts[one.place]))
    lost = time.share_of(lines)
    evidence = f"That takes {lost:.0%} of the time."
    measured = next((relieved[name] for name in MEASURED if name in relieved), None)
    if measured:
        lost, evidence = measured.lost, measured.evidence.wording().evidence
    elif change.restructures:  # the line's time is the work itself
        return None
    elif change.keeps_arithmetic:
        operators = [one for one in time.inspection.operators if one.flops and one.place]
        lost -= sum(one.share for one in operators if one.place and one.place.key in lines)
        evidence = f"Beside its matrix products, that takes {lost:.0%} of the time."
    growing, step_s = [part for part in facts.job.parts if part.grows], time.inspection.step_s
    if growing and step_s and facts.job.has_length:
        lost = max(lost, 1 - (1 - lost) * step_s * growing[0].count / growing[0].seconds)
        evidence = f"That takes about {lost:.0%} of the whole job's loop."
    part = time.whole.where(lambda stack: any(frame.key in lines for frame in stack.own))
    said = Reworded(Wording(change.headline, evidence, first.fix))
    reached = part.passes_through | lines
    elsewhere = {n for n, one in relieved.items() if one.covers and reached.isdisjoint(one.covers)}
    explains = tuple(name for name in change.relieves if name not in elsewhere)
    found = waste(said, lost, first.place, part, explains, is_net=measured is not None)
    return found and replace(found, covers={*found.covers, *lines})
