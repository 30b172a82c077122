"""Chooses the steps of a script over which every side of a round is timed."""

from collections.abc import Sequence

from corewise.changes import is_lossy, replaces_kernels
from corewise.records.orders import Order
from corewise.records.steps import Steps
from corewise.records.work import Profile
from corewise.steps.windows import Window
from corewise.worker.values import COMPARED_STEPS

# With twelve steps a side, identical copies differed by 1 to 5%; with six, once by 28%.
LEAST_STEPS = 12
# Slow steps are steady enough for fewer to do.
ENOUGH_S = 2.5
# No step is untimed here, and the first after a rest is slow for a few milliseconds.
LEAST_TURN_S = 0.1
# In that time the workers of a held script's loader get a millisecond or so for nothing.
LEAST_LOADER_TURN_S = 0.2
# A loader's worker has two batches ready, as a rule, and one in hand.
BACKLOG = 3
# New workers start and run dry in every epoch. One that is this short is timed whole.
SHORT_EPOCH_S = 3.0
# A CNN's first 6 to 18 steps took 45% longer than the rest, and so overstated what a change to its
# allocator gains. The final rounds leave so many out, or as many as take this long.
SETTLING_STEPS = 20
MOST_SETTLING_S = 2.5


def planned(steps: Steps, profile: Profile, order: Order, seconds: float, turn_s: float) -> Window:
    """At least `seconds` of them, in whole cycles, as far as the script is known to have them."""
    step_s, has_workers = profile.step_s, order.cell.mode == "dataloader"
    workers = max(steps.loader_workers, order.cell.threads if has_workers else 0)
    burst = steps.stride * max(1, workers)
    wanted = max(seconds, min(LEAST_STEPS * steps.stride * step_s, ENOUGH_S)) / step_s
    cycle = steps.cycle.steps if steps.cycle else 0
    first = _warm_up(steps, profile, order)
    room = steps.seen - (first if steps.has_ended else steps.warm_up)
    if order.stage == "confirm":
        known = max(steps.seen, steps.epoch, steps.total)
        spare = known - max(wanted, cycle) - 2 * burst
        first = max(first, int(min(SETTLING_STEPS, MOST_SETTLING_S / step_s, spare)))
        room = min(room, known - first)
    if has_workers and not cycle and steps.epoch <= min(room, SHORT_EPOCH_S / step_s):
        cycle = steps.epoch
    if cycle:
        count = cycle * max(1, min(round(wanted / cycle), room // cycle))
    else:
        count = min(room, 2 * burst * max(1, round(wanted / burst / 2)))
    if workers:
        turn_s = max(turn_s, LEAST_LOADER_TURN_S)
    elif not order.is_comparison:
        turn_s = max(turn_s, LEAST_TURN_S)
    return Window(first, first + count).in_turns(count * step_s / turn_s, burst)


def in_common(sides: Sequence[tuple[Steps, Window]]) -> Window | None:
    """Of two scripts. Steps differ in their cost, so where both take the same, both time the same.

    A pause that only one survey saw is then in both windows, or is really gone from one.
    """
    if len({(steps.kind, steps.items, steps.stride) for steps, _ in sides}) > 1:
        return None
    cycles = [(steps.cycle.steps, one) for steps, one in sides if steps.cycle and steps.cycle.steps]
    if len({length for length, _ in cycles}) > 1:
        return None
    count = min(window.steps for _, window in cycles or sides)
    first = max(window.first for _, window in sides)
    if any(steps.has_ended and steps.seen < first + count for steps, _ in sides):
        return None
    # The quicker side's turns must not shrink to the slow moments after a rest.
    steps_per_turn = max(window.steps / window.turns for _, window in sides)
    multiple = max(window.multiple for _, window in sides)
    return Window(first, first + count).in_turns(count / steps_per_turn, multiple)


def usual_seconds(window: Window, profile: Profile) -> float:
    """For one side, at today's pace, from its first step to the window's last."""
    cycle = profile.steps.cycle if profile.steps else None
    pauses_s = cycle.pause_s * (window.steps // cycle.steps) if cycle and cycle.steps else 0
    return (window.last - 1) * profile.step_s + pauses_s


def _warm_up(steps: Steps, profile: Profile, order: Order) -> int:
    count, settings = 0, order.cell.settings
    if order.cell.mode == "dataloader":  # what its workers load while the model starts must go
        count = 1 + BACKLOG * order.cell.threads
    if not profile.trains and (is_lossy(settings) or replaces_kernels(settings)):
        count = max(count, COMPARED_STEPS)  # results are noted only until it is warm
    return max(steps.warm_up, min(count, steps.seen // 2) if steps.has_ended else count)
