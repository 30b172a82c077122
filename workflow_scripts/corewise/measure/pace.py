"""How long turns last, and how many steps they hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from corewise.changes import is_costly
from corewise.config.cells import layout_of
from corewise.measure.window import in_common, planned
from corewise.records.cells import Cell
from corewise.records.modes import WITH_DATASET
from corewise.records.orders import Order
from corewise.records.work import Work
from corewise.steps.windows import Window

# Shorter turns cancel more drift, but the barrier and the cold caches start to show.
TURN_S = 0.05
# For several workers: a turn's start and its last straggler cost a quarter of what they do in a
# short turn. Longer turns would cancel less drift, and widen the interval that matters most.
CONFIRM_TURN_S = 0.2
# With this many quick steps a straggler costs as little in half the time, which leaves a third
# less noise.
STEPS_IN_CONFIRM_TURN = 20
# A final round pays for a whole start-up. Where that is slow, it is timed for longer, up to this.
CONFIRM_S = 0.7
# A comparison looks for a few percent, and has no search to leave time for.
COMPARE_S = 2.0
# Its sides are about equally slow after a rest, and these leave half the noise of 0.1 s turns.
COMPARE_TURN_S = 0.03
# A tuner's trials and probes only sort the cells. One that compiled gets as long as a final round.
# Both lie well under four turns, since falling a hair short would cost two more.
TRIAL_S = 0.15
# A turn that only makes up for a side that fell a hair short is this share of a usual one.
OVERTIME_SHARE = 0.4
# Five of the kernel's usual 100 ms periods: a side cannot live on quota that the other left unused.
QUOTA_TURN_S = 0.5
# After a rest, small torch models run 6–11% slow for 2 ms, and within 1% from 5 ms on.
LEAD_IN_S = 0.005
QUOTA_LEAD_IN_S = 0.1
# Beside a step this long, the slow start after a rest is lost in the noise.
NO_LEAD_IN_FROM_S = 1.0
# From here a pair of turns need not be mirrored within the round; the next round starts with the
# other side instead.
LONG_PAIR_S = 5.0
# `steps` can make a turn last microseconds, and `seconds` of those would take hours to hand over.
MOST_PAIRS = 1000
# Short turns miss what needs seconds to show. In ABBA order, a cell has two of these in a row.
# Longer ones would catch more, and every run that recommends something pays for them.
LONG_TURN_S = 2.0
# The untimed turn in which `default`'s threads are sampled.
WATCH_S = 0.25


@dataclass(frozen=True)
class Pace:
    turn_s: float
    lead_in_s: float
    seconds: float
    overtime_share: float = OVERTIME_SHARE
    window: Window | None = None
    """If there is one, it fixes the steps and the turns, and `seconds` does not."""
    is_unbroken: bool = False
    """No step between two turns is untimed: it might be the heavy one."""

    @classmethod
    def of(cls, work: Work, order: Order, under_quota: bool = False) -> "Pace":
        pace, steps = cls._by_the_clock(work, order, under_quota), work.profile.steps
        if order.stage == "endurance":  # one turn and its mirror image, and no more
            return replace(pace, turn_s=LONG_TURN_S, seconds=TURN_S, is_unbroken=True)
        if steps:
            window = planned(steps, work.profile, order, pace.seconds, pace.turn_s)
            return replace(pace, window=window, is_unbroken=True)
        if order.cycle_steps:
            return replace(pace, window=Window(0, order.cycle_steps), is_unbroken=True)
        return pace

    @classmethod
    def _by_the_clock(cls, work: Work, order: Order, under_quota: bool) -> "Pace":
        turn_s = QUOTA_TURN_S if under_quota else min(TURN_S, work.seconds)
        seconds = work.seconds
        if order.stage in ("confirm", "compare"):
            if any(_has_workers(cell, work) for cell in (order.cell, work.default)):
                enough_s = min(CONFIRM_TURN_S, STEPS_IN_CONFIRM_TURN * work.profile.step_s)
                turn_s = max(turn_s, CONFIRM_TURN_S / 2, enough_s)
            elif order.is_comparison and not under_quota:
                turn_s = min(turn_s, COMPARE_TURN_S)
            most_s = COMPARE_S if order.is_comparison else CONFIRM_S
            seconds = max(seconds, min(most_s, work.profile.startup_s / 2))
        elif work.goal.tune and order.shares_a_baseline:
            seconds = CONFIRM_S if is_costly(order.cell.settings) else min(seconds, TRIAL_S)
        elif order.stage == "probe":  # it looks for a large effect
            seconds = max(seconds / 2, min(seconds, TRIAL_S))
        if under_quota:
            return cls(turn_s, QUOTA_LEAD_IN_S, seconds, overtime_share=1.0)
        return cls(turn_s, LEAD_IN_S, seconds)

    @property
    def demand(self) -> tuple[int, float]:
        """A group goes at the pace of the cell that asks most."""
        return self.window.first if self.window else 0, self.turn_s

    def lead_in(self, step_s: float, backlog: int = 0) -> int:
        """Untimed steps for each worker. A loader's backlog must go, however slow its steps."""
        if self.is_unbroken:
            return 0
        if step_s >= NO_LEAD_IN_FROM_S:
            return backlog
        return max(backlog, math.ceil(self.lead_in_s / max(step_s, 1e-9)))


def paces(other: Work, work: Work, order: Order, under_quota: bool = False) -> tuple[Pace, Pace]:
    """For a round whose sides are two pieces of work. They take the same number of turns."""
    theirs, own = (Pace.of(one, order, under_quota) for one in (other, work))
    their_steps, own_steps = other.profile.steps, work.profile.steps
    if not (theirs.window and own.window and their_steps and own_steps):
        return own, own
    common = in_common([(their_steps, theirs.window), (own_steps, own.window)])
    turns = min(theirs.window.turns, own.window.turns)
    return (
        replace(theirs, window=common or replace(theirs.window, turns=turns)),
        replace(own, window=common or replace(own.window, turns=turns)),
    )


def _has_workers(cell: Cell, work: Work) -> bool:
    layout = layout_of(cell, work.today)
    return layout.workers > 1 or (layout.loader_workers != 0 and work.profile.shape in WITH_DATASET)


def steps_in_turn(turn_s: float, steps_per_s: float, multiple: int) -> int:
    return multiple * max(1, round(turn_s * steps_per_s / multiple))


def first_side(round_number: int, pair: int) -> int:
    """0 for the baseline. Pairs alternate, which gives ABBA; so do rounds."""
    return (round_number - 1 + pair) % 2


def is_enough(pairs: int, timed_s: Sequence[float], seconds: float, mirrored: bool) -> bool:
    if pairs >= MOST_PAIRS:
        return True
    if pairs == 0 or min(timed_s) < seconds:
        return False
    return pairs % 2 == 0 or not mirrored or sum(timed_s) / pairs >= LONG_PAIR_S
