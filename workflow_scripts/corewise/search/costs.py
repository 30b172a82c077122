"""What measuring should cost, before any round has shown it. The plan's parse imports this."""

import math

from corewise.plan.cells import copies_in_memory
from corewise.records.cells import Cell
from corewise.records.work import Work

# Measured on 2 cores: Snakemake, the supervisor and the warm-up; and one stage's checkpoint.
JOB_OVERHEAD_S = 0.35
STAGE_S = 1.0
# And the report's imports and tables, and one piece of work's charts.
REPORT_S = 3.0
CHARTS_S = 1.2
# Each takes as many rounds as a cell, and a fourth suspicion is rarely more than a footnote.
MOST_PROBES = 3
# With more, the baseline's share is hardly smaller, and its turns lie too far from a cell's.
MOST_IN_HEAT = 6


def crowding(work: Work, cell: Cell, cores: float) -> float:
    """How much longer a start takes when its builds outnumber the cores; imports are shared."""
    builds = 1 + copies_in_memory(cell, work.today)
    return math.sqrt(max(1.0, builds / cores))
