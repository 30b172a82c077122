"""What the command line does with a config that it has written, before Snakemake starts."""

import math
import os

from corewise.config.load import validate
from corewise.config.source import Source
from corewise.tune.costs import COMPILING_S, usual_script_budget_s
from corewise.workflow.display import Display
from corewise.workflow.planner import Planner

BUDGET_STEP_S = 10


def check(source: Source) -> None:
    Planner(source, validate(source), os.getcwd(), print).locate()


def budget(source: Source, is_dry: bool) -> int:
    """Surveys its one workload, which the workflow then need not do again."""
    display = Display()
    planner = Planner(source, validate(source), os.getcwd(), display.passing, is_dry)
    [(work, _)] = planner.plan()
    if work.finds_steps and not is_dry:
        planner.save(with_failures=True)
    needed_s = usual_script_budget_s(work.profile) + COMPILING_S * work.profile.has_model
    return BUDGET_STEP_S * math.ceil(needed_s / BUDGET_STEP_S)
