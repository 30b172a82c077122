"""What a change that alters results costs, in the user's own terms. It is pure."""

import math
import statistics
from collections import defaultdict

from corewise.records.rehearsal import Rehearsal, Sample

# Their first passes are cut at other counts, so only so many steps of two rehearsals line up.
FIRST_STEPS = 6


def output_error(original: Rehearsal, changed: Rehearsal) -> float | None:
    """The largest relative distance of an output, before training lets the two drift apart."""
    pairs = outputs(original, changed)[: 1 if original.trains else None]
    sized = [(one, other) for one, other in pairs if any(one.numbers)]
    errors = (math.dist(a.numbers, b.numbers) / math.hypot(*a.numbers) for a, b in sized)
    return max(errors, default=None)


def in_words(original: Rehearsal, changed: Rehearsal, other_seed: Rehearsal | None) -> str:
    if losses := _pairs(original, changed, "loss"):
        said = f"its loss differs by {100 * _mean_error(losses):.2g}% over {len(losses)} steps"
        by_seed = _pairs(original, other_seed, "loss")[:FIRST_STEPS] if other_seed else []
        chance = _mean_error(by_seed) if by_seed else 0
        return f"{said}, where another seed moves it by {100 * chance:.2g}%" if chance else said
    chosen = [
        ours == theirs
        for one, other in (
            _pairs(original, changed, "labels") if _is_fed_alike(original, changed) else ()
        )
        for ours, theirs in zip(one.numbers, other.numbers, strict=True)
    ]
    cosines = defaultdict(list)
    for one, other in outputs(original, changed):
        cosines[one.name].append(_cosine(one.numbers, other.numbers))
    if not cosines:
        return "its outputs could not be matched with the original's"
    # The worst of its outputs, since one that the change cannot touch would flatter a mean.
    cosine = min(map(statistics.fmean, cosines.values()))
    said = f"its outputs have a cosine similarity of about {cosine:.4f}"
    if chosen:
        said += f", and the same top label or token in {sum(chosen):,} of {len(chosen):,} rows"
    return said


def outputs(original: Rehearsal, changed: Rehearsal) -> list[tuple[Sample, Sample]]:
    """Those of its models; or, if they get other batches, the arrays that it writes."""
    if _is_fed_alike(original, changed):
        return _pairs(original, changed, "output")
    return [pair for pair in _pairs(original, changed, "written") if pair[0].shape]


def _is_fed_alike(original: Rehearsal, changed: Rehearsal) -> bool:
    before, after = (
        [s.shape for s in one.samples if s.kind == "input"] for one in (original, changed)
    )
    return before == after


def _pairs(original: Rehearsal, changed: Rehearsal, kind: str) -> list[tuple[Sample, Sample]]:
    ours, theirs = ([s for s in one.samples if s.kind == kind] for one in (original, changed))
    pairs = zip(ours, theirs, strict=False)
    return [(a, b) for a, b in pairs if (a.shape, len(a.numbers)) == (b.shape, len(b.numbers))]


def _mean_error(pairs: list[tuple[Sample, Sample]]) -> float:
    size = statistics.fmean(math.hypot(*one.numbers) for one, _ in pairs)
    return statistics.fmean(math.dist(a.numbers, b.numbers) for a, b in pairs) / (size or 1)


def _cosine(one: list[float], other: list[float]) -> float:
    sizes = math.hypot(*one) * math.hypot(*other)
    return sum(a * b for a, b in zip(one, other, strict=True)) / sizes if sizes else 1.0
