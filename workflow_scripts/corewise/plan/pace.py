"""How long turns last, how many steps they hold, and so how long a job should take."""

import math
from dataclasses import dataclass

from corewise.plan.cells import Cell, Order, Work, layout
from corewise.plan.modes import MODES

# Shorter turns cancel more drift, but the barrier and the cold caches start to show.
TURN_S = 0.05
# Long enough that a start-up or a straggler cannot flatter the winner.
CONFIRM_TURN_S = 1.0
# Five of the kernel's usual 100 ms periods: a side cannot live on quota that the other left unused.
QUOTA_TURN_S = 0.5
LEAD_IN_S = 0.01
QUOTA_LEAD_IN_S = 0.1
# Beside a step this long, the slow start after a rest is lost in the noise.
NO_LEAD_IN_FROM_S = 1.0
# From here a pair of turns need not be mirrored within the round; the next round starts with the
# other side instead.
LONG_PAIR_S = 5.0
# `steps` can make a turn last microseconds, and `seconds` of those would take hours to hand over.
MOST_PAIRS = 1000
# The untimed turn in which `default`'s threads are sampled.
WATCH_S = 0.25

# Measured on 2 cores: Snakemake, the supervisor and the warm-up; one stage; a cold compile, and
# one with a warm cache.
JOB_OVERHEAD_S = 0.35
STAGE_S = 1.0
COMPILE_S = 30.0
RECOMPILE_S = 18.0
# The plan cannot know how long a command takes without running it.
UNKNOWN_RUN_S = 3.0


@dataclass(frozen=True)
class Pace:
    turn_s: float
    lead_in_s: float
    seconds: float

    @classmethod
    def of(cls, work: Work, order: Order, under_quota: bool = False) -> "Pace":
        turn_s = QUOTA_TURN_S if under_quota else min(TURN_S, work.seconds)
        return cls(
            CONFIRM_TURN_S if order.stage == "confirm" else turn_s,
            QUOTA_LEAD_IN_S if under_quota else LEAD_IN_S,
            work.seconds,
        )

    def lead_in(self, step_s: float, backlog: int = 0) -> int:
        """Untimed steps for each worker. A loader's backlog must go, however slow its steps."""
        if step_s >= NO_LEAD_IN_FROM_S:
            return backlog
        return max(backlog, math.ceil(self.lead_in_s / max(step_s, 1e-9)))


def steps_in_turn(turn_s: float, steps_per_s: float, multiple: int) -> int:
    return multiple * max(1, round(turn_s * steps_per_s / multiple))


def first_side(round_number: int, pair: int) -> int:
    """0 for the baseline. Pairs alternate, which gives ABBA; so do rounds."""
    return (round_number - 1 + pair) % 2


def is_enough(pairs: int, timed_s: tuple[float, float], seconds: float, mirrored: bool) -> bool:
    if pairs >= MOST_PAIRS:
        return True
    if pairs == 0 or min(timed_s) < seconds:
        return False
    return pairs % 2 == 0 or not mirrored or sum(timed_s) / pairs >= LONG_PAIR_S


def processes(work: Work, cell: Cell) -> int:
    """How many copies of the workload a cell holds in memory."""
    shape = layout(cell, work.today)
    return shape.workers if MODES[shape.mode].has_processes else 1


def crowding(work: Work, cell: Cell, cores: float) -> float:
    """How much longer a start takes when its builds outnumber the cores; imports are shared."""
    return math.sqrt(max(1.0, (1 + processes(work, cell)) / cores))


def job_seconds(work: Work, order: Order, cores: float) -> float:
    """An estimate from the survey's one build and one step."""
    profile = work.interpreters[order.cell.python].profile
    if work.command is not None:
        return JOB_OVERHEAD_S + 2 * (work.stop_after or UNKNOWN_RUN_S)
    if profile.shape is None:
        return JOB_OVERHEAD_S
    pace = Pace.of(work, order)
    workers = max(layout(order.cell, work.today).workers, 1)
    step_s = max(profile.step_s, 1e-9)
    turn_s = max(pace.turn_s, step_s * max(1, workers / cores))
    if work.steps:
        turn_s = step_s * work.steps
    pairs = math.ceil(pace.seconds / turn_s)
    pairs += pairs % 2 * (2 * turn_s < LONG_PAIR_S)
    rest_s = pace.lead_in(step_s) * step_s
    startup_s = profile.startup_s * crowding(work, order.cell, cores)
    mean_compile_s = RECOMPILE_S + (COMPILE_S - RECOMPILE_S) / order.rounds
    compile_s = mean_compile_s if order.cell.options.get("compile") else 0
    watch_s = WATCH_S if order.cell.mode == "default" and order.stage == "matrix" else 0
    turns_s = 2 * pairs * (turn_s + rest_s) + 2 * min(step_s, NO_LEAD_IN_FROM_S)
    return JOB_OVERHEAD_S + startup_s + compile_s + watch_s + turns_s
