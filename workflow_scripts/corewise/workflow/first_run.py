"""What the command line does with a config that it has written, before Snakemake starts."""

import math
import os

from corewise.config.load import validate
from corewise.config.source import Source
from corewise.records.work import Work
from corewise.targets import target_of
from corewise.tune.forecast import budget_for
from corewise.workflow.display import Display
from corewise.workflow.planner import Planner

USUAL_BUDGET_S = 120
LEAST_TRIALS = 10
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
    if not work.profile.survey_s:
        return USUAL_BUDGET_S
    needed_s = budget_for(target_of(work), LEAST_TRIALS, planner.host.machine.usable)
    if needed_s <= USUAL_BUDGET_S or _needs_few_trials(planner, work):
        return USUAL_BUDGET_S
    return BUDGET_STEP_S * math.ceil(needed_s / BUDGET_STEP_S)


def _needs_few_trials(planner: Planner, work: Work) -> bool:
    from corewise.tune.space import has_a_quick_mend
    from corewise.workflow.reading import (
        load_surveyed_study,  # the analysis takes a second to import
    )

    study = load_surveyed_study(planner.folders, work)
    return study is not None and has_a_quick_mend(study)
