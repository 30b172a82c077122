"""What a script's trial would have shown, had it waited for the loader's workers to start again.

A trial is too short for that. This only ranks the trials: final rounds time whole cycles.
"""

from corewise.analyse.study import Outcome
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for
from corewise.records.cells import Cell
from corewise.records.work import Work
from corewise.changes import SETTINGS

CAUSE = "worker_restarts"


def left_out_factor(outcome: Outcome, work: Work) -> float:
    """On its ratio. The baseline has the pause, and so has a cell that does not spare it."""
    steps, sites = work.profile.steps, work.profile.sites
    if outcome.order.stage != "tune" or not (steps and sites and sites.loaders):
        return 1.0
    cycle, loader = steps.cycle, sites.loaders[0]
    if not (cycle and cycle.causes == ["epoch"] and loader.workers and loader.is_restarted):
        return 1.0
    timed_steps = sum(turn.steps for turn in outcome.own.records[0].turns)
    if "persistent_workers" in loader.worker_options or timed_steps >= cycle.steps:
        return 1.0
    pause = 0.0 if _spares_restarts(outcome.cell, work) else cycle.share
    return 1 / (1 - cycle.share + pause * outcome.ratio.value)


def _spares_restarts(cell: Cell, work: Work) -> bool:
    layout = layout_of(cell, work.today)
    has_no_workers = changes_for(layout, work.profile.sites).loader_workers == 0
    return has_no_workers or any(CAUSE in SETTINGS[name].relieves for name in layout.settings)
