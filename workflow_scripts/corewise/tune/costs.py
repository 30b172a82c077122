"""What measuring should cost, before any round has shown it. The plan's parse imports this."""

import math

from corewise.config.cells import copies_in_memory
from corewise.measure.pace import NO_LEAD_IN_FROM_S
from corewise.measure.target import Target
from corewise.records.cells import Cell
from corewise.records.orders import Order
from corewise.records.work import Profile, Work

# Measured on 2 cores: Snakemake, the supervisor and the warm-up.
JOB_OVERHEAD_S = 0.25
# And the report's imports and tables, and one piece of work's charts.
REPORT_S = 3.0
CHARTS_S = 1.2
# Each takes as many rounds as a cell, and a fourth suspicion is rarely more than a footnote.
MOST_PROBES = 3
# With more, the baseline's share is hardly smaller, and its turns lie too far from a cell's.
MOST_IN_GROUP = 6
# Where no budget is set, no round is begun that would take a proof past this.
MOST_UNBUDGETED_S = 300.0
# What tuning a script that starts in so many seconds may take, and what compiling may add.
SCRIPT_BUDGET_S, USUAL_STARTUP_S = 150.0, 6.0
COMPILING_S = 90.0
# A search starts a script about so many times, one after the other.
STARTS = 10


def usual_script_budget_s(profile: Profile) -> float:
    return SCRIPT_BUDGET_S + STARTS * max(0.0, profile.startup_s - USUAL_STARTUP_S)


def may_be_unsteady(target: Target) -> bool:
    """Whether it is a function with quick steps, which may run out of data, save or queue.

    A torch model that is fed from tensors in memory does none of that.
    """
    profile = target.work.profile
    has_tensors = profile.dataset is not None and profile.dataset.dataset == "TensorDataset"
    is_fixed = profile.has_model and (profile.shape == "inputs" or has_tensors)
    return not (target.is_command or is_fixed) and profile.step_s < NO_LEAD_IN_FROM_S


def long_round_s(target: Target, cores: float) -> float:
    order = Order(target.work.default, "endurance", 1)
    return target.round_seconds(order, cores) if may_be_unsteady(target) else 0.0


def crowding(work: Work, cell: Cell, cores: float) -> float:
    """How much longer a start takes when its builds outnumber the cores; imports are shared."""
    builds = 1 + copies_in_memory(cell, work.today)
    return math.sqrt(max(1.0, builds / cores))
