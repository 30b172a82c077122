"""Whether a changed script computes what the original does. It is pure.

The original sets the tolerance. A *nudged* rehearsal runs it with its weights moved by one
rounding and its clocks skewed, and whatever moves there may move as much with a change.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from corewise.records.rehearsal import UNCHECKED, Rehearsal, Sample

AGREEING = ("identical", "rounding", "other_draws")
# Another order of sums stays below these shares of a sample's size even where a nudge moves
# nothing. It flips a few ReLUs and maxima, which gradients feel far more than outputs do.
FLOORS = {"gradients": 0.02, "weights": 0.02, "saved": 0.005, "settings": 1e-6}
USUAL_FLOOR = 1e-3
# A change rounds differently in every operation, and a nudge only once.
OVER_THE_NUDGE = 10
# A sample that a nudge moves by this share of its size says nothing.
BLIND_FROM = 0.3
# Drift sets in by chance, so a sample is held to the nudged run's up to this many steps later.
LOOK_AHEAD = 4
# An allocator's own growth between two early steps, and a loader's batches in flight, are less.
MOST_PILED_MB = 128
MOST_PILED_FILES = 24

SUBJECTS = {
    "batch": "a batch",
    "input": "the input of {name}",
    "output": "the output of {name}",
    "loss": "the loss",
    "gradients": "the gradient that {name} gets",
    "weights": "how far the weights have moved",
    "settings": "a setting of {name}",
    "saved": "what is saved as {name}",
}

Series = dict[tuple[str, str], list[Sample]]


@dataclass(frozen=True)
class Agreement:
    verdict: str
    """`identical`, `rounding`, `other_draws`, `different` or `unchecked`."""
    reason: str = ""
    """With the first place that differs."""
    is_of_values: bool = False
    """Only numbers differ: it does all that the original does, and as often."""
    is_final: bool = True
    """If not, a nudged rehearsal may yet excuse the difference."""


class _Difference(NamedTuple):
    at: int
    text: str


def compare(
    original: Rehearsal, nudged: Sequence[Rehearsal], changed: Rehearsal, may_redraw: bool = False
) -> Agreement:
    """With `may_redraw`, the change is known to draw random numbers that no seed can match."""
    if original.failure:
        return Agreement(UNCHECKED, f"with its loops cut short, {original.failure}")
    if changed.failure:
        verdict = UNCHECKED if changed.is_out_of_time else "different"
        return Agreement(verdict, f"the changed version did not reach its end: {changed.failure}")
    if pile := next(_piles(original, changed), None):
        return Agreement("different", pile)
    nudged = [one for one in nudged if not one.failure]
    values = _Values(original, nudged)
    if not values.series:
        return Agreement(UNCHECKED, "it computed and printed nothing that could be compared")
    if values.is_random:
        return Agreement(
            UNCHECKED, "two runs of the original differ from the start, even if seeded"
        )
    first = min(values.differences(changed), default=None)
    if other_work := next(_other_work(original, nudged, changed), None):
        return Agreement("different", first.text if first else other_work, is_final=False)
    if first and may_redraw and _variety(changed) >= _variety(original):
        return Agreement("other_draws", "it draws other random numbers")
    if first:
        return Agreement("different", first.text, is_of_values=True, is_final=False)
    return Agreement("identical" if values.are_equal(changed) else "rounding")


class _Values:
    def __init__(self, original: Rehearsal, nudged: Sequence[Rehearsal]) -> None:
        self.series = _series(original)
        self.order = {id(sample): at for at, sample in enumerate(original.samples)}
        others = list(map(_series, nudged))
        self.drifts = {
            key: _drifts(samples, [other.get(key, []) for other in others])
            for key, samples in self.series.items()
        }
        self.is_steady = {
            key: all(len(other.get(key, ())) == len(samples) for other in others)
            for key, samples in self.series.items()
        }
        outputs = [
            one for key, drifts in self.drifts.items() if key[0] == "output" for one in drifts
        ]
        # A count of right answers moves in jumps, so a nudge may leave it as it is by luck.
        self.print_floor = max([USUAL_FLOOR, *(one for one in outputs if one < BLIND_FROM)])

    @property
    def is_random(self) -> bool:
        results = [key for key in self.series if key[0] in ("output", "loss")]
        return bool(results) and all(self.drifts[key][0] >= BLIND_FROM for key in results)

    def are_equal(self, changed: Rehearsal) -> bool:
        theirs = _series(changed)
        return all(
            [one.numbers for one in samples] == [one.numbers for one in theirs.get(key, ())]
            for key, samples in self.series.items()
            if key[0] != "print" or max(self.drifts[key]) < BLIND_FROM
        )

    def differences(self, changed: Rehearsal) -> Iterator[_Difference]:
        """The first of each series."""
        theirs = _series(changed)
        for key, samples in self.series.items():
            own, usual, drifts = theirs.get(key, []), _usual_size(samples), self.drifts[key]
            floor = self.print_floor if key[0] == "print" else FLOORS.get(key[0], USUAL_FLOOR)
            for at, sample in enumerate(samples):
                drift = max(drifts[: 2 * at + 1 + LOOK_AHEAD])
                if drift >= BLIND_FROM or (at >= len(own) and not self.is_steady[key]):
                    break
                other = own[at] if at < len(own) else None
                error = _distance(sample, other, usual)
                if error > max(floor, OVER_THE_NUDGE * drift):
                    yield _Difference(self.order[id(sample)], _in_words(sample, other, at, error))
                    break


def _series(rehearsal: Rehearsal) -> Series:
    found: Series = defaultdict(list)
    for sample in rehearsal.samples:
        found[sample.kind, sample.name].append(sample)
    return dict(found)


def _usual_size(samples: Sequence[Sample]) -> float:
    """A loss or a gradient that happens to be near zero is held to the size of its like."""
    if samples[0].kind in ("print", "settings"):
        return 0.0
    return statistics.median(math.hypot(*sample.numbers) for sample in samples)


def _drifts(samples: Sequence[Sample], nudged: Sequence[Sequence[Sample]]) -> list[float]:
    usual = _usual_size(samples)
    return [
        max(
            (_distance(one, run[at] if at < len(run) else None, usual) for run in nudged), default=0
        )
        for at, one in enumerate(samples)
    ]


def _distance(sample: Sample, other: Sample | None, usual_size: float) -> float:
    """As a share of the sample's size, beyond what its number format explains."""
    if other is None or (sample.shape, len(sample.numbers)) != (other.shape, len(other.numbers)):
        return math.inf
    # A little more than the resolution, since a printed digit is not exact in binary.
    beyond = math.dist(sample.numbers, other.numbers) - 1.01 * sample.resolution
    size = max(math.hypot(*sample.numbers), usual_size)
    return 0.0 if beyond <= 0 else beyond / size if size else math.inf


def _in_words(sample: Sample, other: Sample | None, at: int, error: float) -> str:
    place = sample.place or "the script"
    if sample.kind == "print":
        theirs = f"{other.numbers[0]:.10g}" if other else "no such line"
        return f"{place} prints {sample.numbers[0]:.10g}, and the changed version {theirs}"
    name = sample.name.removesuffix(" 0").removesuffix(" 1").removesuffix(" 2")
    subject = SUBJECTS[sample.kind].format(name=name)
    if other is None:
        return f"at {place}, {subject} has no counterpart in the changed version"
    if sample.kind == "settings":
        return f"at {place}, {subject} differs, such as a learning rate or a weight decay"
    how = f"by {error:.1%}" if error < 1 else "entirely"
    return f"at {place}, {subject} differs {how}" + ("" if at else " from the start")


def _other_work(
    original: Rehearsal, nudged: Sequence[Rehearsal], changed: Rehearsal
) -> Iterator[str]:
    """What it does more or less often, of that which the original does alike in every run."""
    for name in {**original.counts, **changed.counts}:
        before, after = original.counts.get(name, 0), changed.counts.get(name, 0)
        if before != after and all(one.counts.get(name, 0) == before for one in nudged):
            yield f"the original makes {before:,} {name}, and the changed version {after:,}"
    lengths = {loop.key: loop.length for loop in changed.loops}
    for loop in original.loops:
        if (length := lengths.get(loop.key, loop.length)) != loop.length:
            yield f"the loop at {loop.place} has {loop.length} iterations, and then {length}"
    for name in original.files:
        if name not in changed.files and all(name in one.files for one in nudged):
            yield f"the original writes {name}, and the changed version does not"


def _piles(original: Rehearsal, changed: Rehearsal) -> Iterator[str]:
    """What grows by each iteration would run out in the whole job."""
    loops = {loop.key: loop for loop in changed.loops}
    for loop in (loop for loop in original.loops if loop.key in loops):
        own = loops[loop.key]
        if own.piled_mb > 2 * max(0, loop.piled_mb) + MOST_PILED_MB:
            yield f"in the loop at {loop.place}, {own.piled_mb:,.0f} MiB pile up within seconds"
        if own.piled_files > loop.piled_files + MOST_PILED_FILES:
            yield f"in the loop at {loop.place}, {own.piled_files} open files pile up at once"


def _variety(rehearsal: Rehearsal) -> int:
    return len({tuple(one.numbers) for one in rehearsal.samples if one.kind == "batch"})
