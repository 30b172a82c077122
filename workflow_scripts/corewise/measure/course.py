"""The steps that every side of a round is timed over, and how they fall into turns."""

from dataclasses import dataclass, replace

from corewise.changes import is_lossy, replaces_kernels
from corewise.records.orders import Order
from corewise.records.steps import Steps
from corewise.records.work import Profile

# With twelve steps a side, identical copies differed by 1 to 5%; with six, once by 28%.
STEPS_TO_PROVE = 12
STEPS_TO_SORT = 8
# Slow steps are steady enough for fewer to do.
ENOUGH_S = 2.5
# A trial leaves out a cycle whose pause takes less of the time, or which is longer than this.
TRIAL_CYCLE_SHARE = 0.25
TRIAL_CYCLE_S = 6.0
# No step is untimed here, and the first after a rest is slow for a few milliseconds.
LEAST_TURN_S = 0.1
# In that time the workers of a parked script's loader get a millisecond or so for nothing.
LEAST_LOADER_TURN_S = 0.2
# A loader's worker has two batches ready, as a rule, and one in hand.
BACKLOG = 3
# New workers start and run dry in every epoch. One that is this short is timed whole.
SHORT_EPOCH_S = 3.0
# Outputs are compared until a script is warm. A runtime's first still come from torch, and one
# batch is too few to judge fewer bits by.
COMPARED_STEPS = 4
# A CNN's first 6 to 18 steps took 45% longer than the rest, and so overstated what a change to its
# allocator gains. The final rounds leave so many out, or as many as take this long.
SETTLING_STEPS = 20
MOST_SETTLING_S = 2.5


@dataclass(frozen=True)
class Course:
    steps: int
    turns: int
    multiple: int = 1
    warm_up: int = 0
    """A script's untimed steps."""

    @classmethod
    def of_script(
        cls, steps: Steps, profile: Profile, order: Order, seconds: float, turn_s: float
    ) -> "Course":
        is_proof = order.stage not in ("tune", "probe")
        least = (STEPS_TO_PROVE if is_proof else STEPS_TO_SORT) * steps.stride
        enough_s = ENOUGH_S * least / (STEPS_TO_PROVE * steps.stride)
        wanted = max(seconds, min(least * profile.step_s, enough_s)) / profile.step_s
        room, epoch = steps.seen - steps.warm_up, 0
        if order.cell.mode == "dataloader":
            steps = _with_workers(steps, order.cell.threads)
            room = steps.seen - steps.warm_up if steps.has_ended else room
            epoch = steps.epoch if steps.epoch * profile.step_s <= SHORT_EPOCH_S else 0
        settings, infers = order.cell.settings, profile.sites and not profile.sites.trains
        if infers and (is_lossy(settings) or replaces_kernels(settings)):
            steps = _with_warm_up(steps, COMPARED_STEPS)
            room = steps.seen - steps.warm_up if steps.has_ended else room
        if order.stage == "confirm":
            steps = _settled(steps, profile, wanted)
            room = min(room, max(steps.seen, steps.epoch, steps.total) - steps.warm_up)
        multiple = steps.burst
        if cycle := _cycle_steps(steps, profile, is_proof) or (
            epoch if is_proof and epoch <= room else 0
        ):
            count = cycle * max(1, min(round(wanted / cycle), room // cycle))
        else:
            count = min(room, 2 * multiple * max(1, round(wanted / multiple / 2)))
        if steps.loader_workers:
            turn_s = max(turn_s, LEAST_LOADER_TURN_S)
        elif not order.is_comparison:
            turn_s = max(turn_s, LEAST_TURN_S)
        return cls.in_pairs(count, count * profile.step_s / turn_s, multiple, steps.warm_up)

    @classmethod
    def in_pairs(cls, steps: int, turns: float, multiple: int, warm_up: int) -> "Course":
        """With about so many turns: an even number, or one where the steps do not reach for two."""
        pairs = max(1, round(turns / 2))
        most = steps // multiple
        return cls(steps, min(2 * pairs, most - most % 2 or 1), multiple, warm_up)

    def end_of(self, turn: int, copies: int = 1, multiple: int = 1) -> int:
        """The steps that are done after so many turns, where each of some copies has a cycle."""
        steps, multiple = self.steps * copies, max(multiple, self.multiple)
        if turn >= self.turns:
            return steps
        return multiple * round(steps * turn / self.turns / multiple)

    def seconds(self, profile: Profile) -> float:
        """For one side, at today's pace."""
        cycle = profile.steps.cycle if profile.steps else None
        pauses_s = cycle.pause_s * (self.steps // cycle.steps) if cycle and cycle.steps else 0
        return self.steps * profile.step_s + pauses_s


def _settled(steps: Steps, profile: Profile, timed: float) -> Steps:
    """With a longer warm-up, as far as the script is known to have the steps for it."""
    timed = max(timed, steps.cycle.steps if steps.cycle else 0)
    spare = max(steps.seen, steps.epoch, steps.total) - timed - 2 * steps.burst
    count = int(min(SETTLING_STEPS, MOST_SETTLING_S / profile.step_s, spare))
    return replace(steps, warm_up=max(steps.warm_up, count))


def _with_workers(steps: Steps, workers: int) -> Steps:
    """What they load while the model starts must be used up before any step is timed."""
    steps = replace(steps, loader_workers=max(steps.loader_workers, workers))
    return _with_warm_up(steps, 1 + BACKLOG * workers)


def _with_warm_up(steps: Steps, count: int) -> Steps:
    warm_up = max(steps.warm_up, count)
    if steps.has_ended:
        warm_up = min(warm_up, max(steps.warm_up, steps.seen // 2))
    return replace(steps, warm_up=warm_up)


def _cycle_steps(steps: Steps, profile: Profile, is_proof: bool) -> int:
    cycle = steps.cycle
    if cycle is None:
        return 0
    is_short = cycle.steps * profile.step_s + cycle.pause_s <= TRIAL_CYCLE_S
    return cycle.steps if is_proof or (is_short and cycle.share >= TRIAL_CYCLE_SHARE) else 0
