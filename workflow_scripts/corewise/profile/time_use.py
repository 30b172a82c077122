"""Shares out the time of an inspection: by phase, by line, or by any other test of a stack."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from corewise.profile.stacks import MODELS_PHASES, PHASES, Stack
from corewise.records.inspection import UNSEEN, Frame, Inspection, Sightings

# With fewer, one sample is several percent.
LEAST_TICKS = 20
# A stretch goes on across a gap of so few ticks: a stray sample, or the observers' own.
STRETCH_GAP = 3
# Python and autograd take up to a third of a healthy step, and the profiler adds to that.
NEEDED_SHARE = 0.6
# Indexing a few tensors takes a fifth of this. With such items it is the loader that is slow.
CHEAP_ITEM_S = 25e-6
# With this much of the loader's time, something is why the items are slow.
MOST_OF_LOADING = 0.6
# With the Python around them, a line takes up to this many times as long as its operations.
MOST_BESIDE_OPERATIONS = 4
# These only make, move or check data. Inside another operator they are part of its work.
HOUSEKEEPING = re.compile(
    r"aten::_?(copy|clone|contiguous|to|cat|stack|fill|zero|empty|full|ones|rand|uniform|normal"
    r"|item|local_scalar|is_?nan|is_any|select|slice|index|nonzero|lift|detach|pad|constant_pad)"
)
HEAVY_MATHS = re.compile(r"@|\b(matmul|mm|bmm|dot|einsum|conv\w*|linalg|r?fft\w*)\b")


@dataclass(frozen=True)
class Moment:
    tick: int
    stack: Stack
    """While the main thread waits for another, that one's frames follow its own."""
    share: float
    cores: float


@dataclass(frozen=True)
class HotLine:
    frame: Frame
    share: float
    cores_busy: float


@dataclass(frozen=True)
class Part:
    """Some of the time."""

    moments: Sequence[Moment] = ()

    def where(self, test: Callable[[Stack], object]) -> "Part":
        return Part([moment for moment in self.moments if test(moment.stack)])

    def phase(self, *phases: str) -> "Part":
        return self.where(lambda stack: stack.phase in phases)

    @cached_property
    def share(self) -> float:
        return min(1.0, sum(moment.share for moment in self.moments))

    @property
    def cores_busy(self) -> float:
        return sum(one.share * one.cores for one in self.moments) / (self.share or 1)

    @property
    def stretches(self) -> int:
        ticks = sorted({moment.tick for moment in self.moments})
        return sum(at == 0 or tick - ticks[at - 1] > STRETCH_GAP for at, tick in enumerate(ticks))

    @cached_property
    def lines(self) -> list[HotLine]:
        """The user's own, the heaviest first."""
        frames, moments = {}, defaultdict(list)
        for moment in self.moments:
            if line := moment.stack.line:
                frames[line.key] = line
                moments[line.key].append(moment)
        parts = {key: Part(own) for key, own in moments.items()}
        found = [HotLine(frames[key], part.share, part.cores_busy) for key, part in parts.items()]
        return sorted(found, key=lambda line: -line.share)

    @property
    def line(self) -> Frame | None:
        return self.lines[0].frame if self.lines else None

    @property
    def main_library(self) -> str:
        """The one that its lines call for most of the time; empty if there is none."""
        shares: dict[str, float] = defaultdict(float)
        for moment in self.moments:
            for called in moment.stack.below_own[:1]:
                shares[called.file.partition("/")[0].removesuffix(".py")] += moment.share
        return next((name for name, share in shares.items() if 2 * share > self.share), "")

    @cached_property
    def passes_through(self) -> set[tuple[str, int]]:
        """Every line of the user's that is on one of its stacks."""
        return {frame.key for moment in self.moments for frame in moment.stack.own}


@dataclass(frozen=True)
class TimeUse:
    """With no inspection, or no stacks, every share is 0."""

    inspection: Inspection

    @property
    def sightings(self) -> Sightings:
        return self.inspection.sightings or Sightings()

    @cached_property
    def whole(self) -> Part:
        ticks = [(tick, stacks) for tick, stacks in self._ticks() if stacks]
        if len(ticks) < LEAST_TICKS:
            return Part()
        cores = self.inspection.cores
        return Part(
            [
                Moment(tick, stack, 1 / len(ticks) / len(stacks), cores[tick])
                for tick, stacks in ticks
                for stack in stacks
            ]
        )

    @cached_property
    def in_model(self) -> Part:
        return self.whole.phase("forward", "backward")

    @cached_property
    def has_model(self) -> bool:
        return bool(self.sightings.models or self.in_model.where(_is_in_torch).moments)

    @property
    def phases(self) -> dict[str, float] | None:
        if not (self.has_model and self.whole.moments):
            return None
        return {name: self.whole.phase(name).share for name in PHASES}

    @cached_property
    def backward_shares(self) -> dict[Frame, float]:
        """The backward pass's time, by the forward line whose gradient it computes."""
        operators = [one for one in self.inspection.operators if one.is_backward]
        scale = self.whole.phase("backward").share / (sum(one.share for one in operators) or 1)
        shares: dict[Frame, float] = defaultdict(float)
        for one in operators:
            if one.place:
                shares[one.place] += scale * one.share
        return dict(shares)

    def share_of(self, lines: Collection[tuple[str, int]]) -> float:
        """With what these lines call, and with their backward pass."""
        part = self.whole.where(lambda stack: any(one.key in lines for one in stack.own))
        later = sum(share for line, share in self.backward_shares.items() if line.key in lines)
        return min(1.0, part.share + later)

    def needless(self, kind: str) -> tuple[float, Frame | None, Part]:
        """The share of the time in such work, the line to change, and all its lines' time."""
        found = next((one for one in self.sightings.needless if one.kind == kind), None)
        if found is None:
            return 0.0, None, Part()
        keys = {line.key for line in found.lines}
        part = self.whole.where(lambda stack: any(one.key in keys for one in stack.own))
        # A line may also run much Python, of which its operations say nothing.
        in_operations = found.of_all * min(1.0, self.operator_share() + self.between_operators)
        explained = min(1.0, MOST_BESIDE_OPERATIONS * in_operations / (part.share or 1))
        return explained * found.of_lines * self.share_of(keys), found.lines[0], part

    @cached_property
    def lines(self) -> list[HotLine]:
        """The heaviest first, each with its own backward pass."""
        backward = self.whole.phase("backward")
        found = {one.frame.key: one for one in self.whole.lines}
        moved = [*self.backward_shares.items()]
        moved += [(backward.line, -sum(self.backward_shares.values()))] if backward.line else []
        for frame, share in moved:
            was = found.get(frame.key, HotLine(frame, 0.0, backward.cores_busy))
            found[frame.key] = HotLine(was.frame, max(0.0, was.share + share), was.cores_busy)
        return sorted(found.values(), key=lambda line: -line.share)

    def operator_share(self, within: str = "") -> float:
        """Of those that were part of an operator whose name matches."""
        return sum(one.share for one in self.inspection.operators if re.search(within, one.within))

    @property
    def between_operators(self) -> float:
        """The share that is in a model's phases, but in no operator; 0 if that was not seen."""
        if not self.inspection.operators:
            return 0.0
        return max(0.0, self.whole.phase(*MODELS_PHASES).share - self.operator_share())

    @property
    def needed_share(self) -> float | None:
        """In the maths of a model, or of lines that plainly do maths; None if it was not seen."""
        if not self.whole.moments:
            return None
        operators = self.inspection.operators
        in_operators = sum(one.share for one in operators if not HOUSEKEEPING.match(one.within))
        if self.has_model:
            in_phases = self.whole.phase(*MODELS_PHASES).share
            return min(in_phases, in_operators) if operators else in_phases
        by_text = self.whole.where(lambda one: one.line and HEAVY_MATHS.search(one.line.text))
        return max(in_operators, by_text.share)

    def recurring(self, test: Callable[[Stack], object]) -> Part:
        """Empty if it may have happened only once, as a part of the start-up does."""
        part = self.whole.where(test)
        is_throughout = part.share > 1 / 2 and self.inspection.step_s is not None
        return part if part.stretches > 1 or is_throughout or self.inspection.has_cycle else Part()

    def is_most_of_loading(self, part: Part) -> bool:
        return part.phase("data").share > MOST_OF_LOADING * self.whole.phase("data").share

    def item_seconds(self, part: Part) -> float | None:
        """What that part of the loading takes for each item, in one worker."""
        loaders = self.sightings.loaders
        items_per_s = sum(loader.items_per_s or 0 for loader in loaders)
        workers = max((loader.workers for loader in loaders), default=0)
        return part.share * max(1, workers) / items_per_s if items_per_s else None

    def mention(self, topic: str) -> Frame | None:
        return self.inspection.mentions.get(topic)

    def line_or_option(self, line: Frame | None, topic: str) -> Frame | None:
        """A line such as `trainer.train()` runs everything, and the fault is in an option."""
        runs_everything = line is None or line.key in self.in_model.passes_through
        return (self.mention(topic) or line) if runs_everything else line

    def _ticks(self) -> Iterator[tuple[int, list[Stack]]]:
        found = self.inspection
        stacks = [Stack([found.frames[at] for at in stack]) for stack in found.stacks]
        has_steps = found.step_s is not None
        for tick, (main, *others) in enumerate(zip(*(t.stacks for t in found.tracks), strict=True)):
            if main != UNSEEN and (has_steps or not stacks[main].is_importing):
                helpers = [stacks[other] for other in others if other != UNSEEN]
                yield tick, _charged(stacks[main], helpers)


def _is_in_torch(stack: Stack) -> bool:
    return stack.is_in("torch/nn/modules/", "torch/autograd/")


def _charged(main: Stack, helpers: Sequence[Stack]) -> list[Stack]:
    """The main thread's wait goes to the threads and processes that are at work meanwhile."""
    if not main.waits:
        return [main]
    at_work = [one for one in helpers if not one.waits_in_library and not one.is_importing]
    if main.phase == "data":
        at_work = [one for one in at_work if one.phase == "data"]
    else:
        at_work = [one for one in at_work if one.own or one.phase != "other"]
    computing = [one for one in at_work if not one.waits]
    chosen = computing or (at_work if main.waits_in_library else [])
    return [Stack([*main.frames, *helper.frames]) for helper in chosen] or [main]
