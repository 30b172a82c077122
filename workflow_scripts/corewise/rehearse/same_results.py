"""Whether a changed script computes what the original does. It is pure.

The original sets the tolerance. A *nudged* rehearsal runs it with its weights moved by one
rounding and its clocks skewed, and whatever moves there may move as much with a change.
"""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from corewise.records.rehearsal import MISALIGNED, THE_REST, TRAINING, UNCHECKED, Rehearsal, Sample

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

TEXTS = ("print", "written")
IN_MODELS = ("batch", "input", "output")
# So many lines, each with words of its own, are a script's results and not its announcements.
LEAST_TEXTS = 8
# So many different tokens do not come in the same order by chance.
LEAST_CHOICES = 4
# Of a rehearsal's time. An interpreter's exit and a last save vary by less.
MOST_PUT_OFF_SHARE = 0.1
# One nudge may happen to move little. A difference that two do not explain is the change's own.
MOST_NUDGES = 2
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
    if why := misalignment(original, changed):
        return Agreement(UNCHECKED, f"{why}; with less data, both could be run whole")
    if changed.failure:
        verdict = UNCHECKED if changed.is_out_of_time else "different"
        return Agreement(verdict, f"the changed version did not reach its end: {changed.failure}")
    if pile := next(_piles(original, changed), None):
        return Agreement("different", pile)
    nudged = [one for one in nudged if not one.failure]
    is_rearranged = _is_rearranged(original, changed) or _saved_calls(original, changed) > 0
    values = _Values(original, nudged, IN_MODELS if is_rearranged else ())
    if values.is_random:
        return Agreement(
            UNCHECKED, "two runs of the original differ from the start, even if seeded"
        )
    first = min(values.differences(changed), default=None)
    if other_work := next(_other_work(original, nudged, changed, is_rearranged), None):
        return Agreement("different", first.text if first else other_work, is_final=bool(nudged))
    if changed.precision > original.precision > 0:
        reason = "it computes with fewer bits than the original"
        return Agreement(
            "different", f"{reason}; {first.text}" if first else reason, is_of_values=True
        )
    if first and may_redraw and _variety(changed) >= _variety(original):
        return Agreement("other_draws", "it draws other random numbers")
    if first:
        return Agreement("different", first.text, is_of_values=True, is_final=False)
    if not (values.has_results or _choose_alike(original, changed)):
        how = "feeds its model in another way, and " * is_rearranged
        lack = "prints or writes no result to compare, but for whole numbers; have it save one"
        return Agreement(UNCHECKED, f"it {how}{lack}")
    if changed.unreached:
        return Agreement(UNCHECKED, changed.unreached[0])
    return Agreement("identical" if values.are_equal(changed) else "rounding")


def misalignment(original: Rehearsal, changed: Rehearsal) -> str:
    """Why a run with cut loops cannot speak for the whole of this version; empty if it can."""
    if changed.failure == MISALIGNED:
        return MISALIGNED
    if changed.failure or not original.is_cut or any(_shorter_training(original, changed)):
        return ""
    before, after = (
        {(loop.key, loop.length) for loop in one.loops if loop.limit} for one in (original, changed)
    )
    if before != after and original.counts.keys() <= changed.counts.keys():
        return MISALIGNED
    is_reusing = _saved_calls(original, changed) > original.repeated_calls
    if is_reusing and not _is_rearranged(original, changed):
        return "it calls its model less often, and a short run cannot tell how much less"
    if changed.threads > original.threads:
        return "it leaves work to a thread, which a short run cannot time"
    # What it does after its loops may grow with them, and only a part of them has run.
    before_s, after_s = (
        sum(p.seconds for p in one.parts if p.key == THE_REST) for one in (original, changed)
    )
    if after_s > 2 * before_s + MOST_PUT_OFF_SHARE * original.ran_s:
        return "it puts work off until after its loops, which a short run cannot time"
    return ""


def _saved_calls(original: Rehearsal, changed: Rehearsal) -> int:
    """Of its models, where it seems to do all else as often as the original does."""
    printed = [sum(one.kind == "print" for one in run.samples) for run in (original, changed)]
    saved = 0
    for name, before in original.counts.items():
        after = changed.counts.get(name, 0)
        if after != before and not (name.startswith("calls of") and 0 < after < before):
            return 0
        saved += before - after
    return saved if printed[0] == printed[1] else 0


def _is_rearranged(original: Rehearsal, changed: Rehearsal) -> bool:
    """Its models get inputs of other shapes, so only what the script makes of them can agree."""
    theirs = _series(changed)
    return any(
        one.shape != other.shape
        for key, samples in _series(original).items()
        for one, other in zip(samples, theirs.get(key, ()), strict=False)
        if key[0] == "input"
    )


class _Values:
    def __init__(
        self, original: Rehearsal, nudged: Sequence[Rehearsal], left_out: Sequence[str]
    ) -> None:
        every = _series(original).items()
        self.series = {key: one for key, one in every if key[0] not in (*left_out, "labels")}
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
    def has_results(self) -> bool:
        """A line that only counts steps would come out the same whatever was computed."""
        steady = {key: one for key, one in self.series.items() if self.drifts[key][0] < BLIND_FROM}
        if any(kind in ("output", "loss", "written", "saved") for kind, _ in steady):
            return True
        printed = [one for (kind, _), one in steady.items() if kind == "print"]
        texts = sum(len(one) == 1 for one in printed)
        return texts >= LEAST_TEXTS or any(map(_is_more_than_a_count, printed))

    @property
    def is_random(self) -> bool:
        results = [key for key in self.series if key[0] in ("output", "loss")]
        return bool(results) and all(self.drifts[key][0] >= BLIND_FROM for key in results)

    def are_equal(self, changed: Rehearsal) -> bool:
        theirs = _series(changed)
        return all(
            [one.numbers for one in samples] == [one.numbers for one in theirs.get(key, ())]
            for key, samples in self.series.items()
            if key[0] not in TEXTS or max(self.drifts[key]) < BLIND_FROM
        )

    def differences(self, changed: Rehearsal) -> Iterator[_Difference]:
        """The first of each series."""
        theirs = _series(changed)
        for key, samples in self.series.items():
            own, usual, drifts = theirs.get(key, []), _usual_size(samples), self.drifts[key]
            floor = self.print_floor if key[0] in TEXTS else FLOORS.get(key[0], USUAL_FLOOR)
            for at, sample in enumerate(samples):
                drift = max(drifts[: 2 * at + 1 + LOOK_AHEAD])
                if drift >= BLIND_FROM or (at >= len(own) and not self.is_steady[key]):
                    break
                other = own[at] if at < len(own) else None
                error = _distance(sample, other, usual)
                if error > max(floor, OVER_THE_NUDGE * drift):
                    yield _Difference(self.order[id(sample)], _in_words(sample, other, at, error))
                    break


def _choose_alike(original: Rehearsal, changed: Rehearsal) -> bool:
    """Whether each call of a model ends in the same label or token, as it does with a cache."""
    before, after = (
        [one.numbers[-1:] for one in run.samples if one.kind == "labels"]
        for run in (original, changed)
    )
    return before == after and len(set(map(tuple, before))) >= LEAST_CHOICES


def _is_more_than_a_count(samples: Sequence[Sample]) -> bool:
    numbers = [number for sample in samples for number in sample.numbers]
    is_rising = all(one <= other for one, other in itertools.pairwise(numbers))
    return any(sample.resolution < 1 and sample.numbers for sample in samples) or not is_rising


def _series(rehearsal: Rehearsal) -> Series:
    found: Series = defaultdict(list)
    for sample in rehearsal.samples:
        found[sample.kind, sample.name].append(sample)
    return dict(found)


def _usual_size(samples: Sequence[Sample]) -> float:
    """A loss or a gradient that happens to be near zero is held to the size of its like."""
    if samples[0].kind in (*TEXTS, "settings"):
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
    if sample.kind == "written":
        return f"what it writes to {sample.name.partition('/')[0]} differs"
    if sample.kind == "print" and len(sample.numbers) != 1:
        return f"{place} prints a line that the changed version does not"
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
    original: Rehearsal, nudged: Sequence[Rehearsal], changed: Rehearsal, is_rearranged: bool
) -> Iterator[str]:
    """What it does more or less often, of that which the original does alike in every run."""
    for name in {**original.counts, **changed.counts}:
        before, after = original.counts.get(name, 0), changed.counts.get(name, 0)
        may_differ = is_rearranged and name.startswith("calls of") and after
        if (
            before != after
            and not may_differ
            and all(one.counts.get(name, 0) == before for one in nudged)
        ):
            yield f"the original makes {before:,} {name}, and the changed version {after:,}"
    yield from _shorter_training(original, changed)
    for name in original.files:
        if name not in changed.files and all(name in one.files for one in nudged):
            yield f"the original writes {name}, and the changed version does not"


def _shorter_training(original: Rehearsal, changed: Rehearsal) -> Iterator[str]:
    """The loops that train, or hold those that do, and have another length."""
    lengths = {loop.key: loop.length for loop in changed.loops}
    training = {part.key for part in original.parts if part.name == TRAINING}
    for loop in original.loops:
        length = lengths.get(loop.key, loop.length)
        if length != loop.length and (loop.key in training or (loop.is_outer and training)):
            yield f"the loop at {loop.place} has {loop.length} iterations, and then {length}"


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
