"""The steps that rehearse a script: its map first, and then the change that would be offered."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from corewise.analyse import ranking
from corewise.analyse.effort import equals_today
from corewise.analyse.study import Outcome, Study
from corewise.analyse.whole_job import Standing, WholeJob
from corewise.config.cells import make_cell
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS, Order
from corewise.changes import SETTINGS, start_cost
from corewise.tune.budget import Budget

# Beside its start-up, a rehearsal gets this many seconds, or the time of this many steps: three
# epochs of four slow steps, each with a validation, and room for a noisy machine.
LEAST_PATIENCE_S = 30.0
PATIENCE_STEPS = 50
# Nothing that changes the code is offered without the map, so a tuner waits longer for it.
PATIENCE_SHARE = 0.4
# A change that makes the rehearsal this many times as long is no gain.
MOST_SLOWING = 4.0
# One nudge may happen to move little. A difference that two do not explain is the change's own.
MOST_NUDGES = 2
# More pairs would narrow the interval by under an eighth each.
MOST_PAIRS = 4


def the_original(study: Study) -> list[Order]:
    """Of a command that runs Python."""
    seen = study.default.own.records[0] if study.default else study.inspected
    if not (study.target.is_program and seen and seen.read_back.python_version) or study.uses_gpu:
        return []
    work, inspection = study.work, study.time_use.inspection
    is_timed_whole = study.target.unit == "runs" and not work.only_inspects
    if is_timed_whole and work.profile.sites is None and not seen.read_back.torch_version:
        return []  # its rounds are the whole job, and only variables reach it
    if work.only_inspects and inspection.step_s is None:
        return []  # it has no loop to cut
    step_s = work.profile.step_s or inspection.step_s or seen.wall_s
    patience_s = max(LEAST_PATIENCE_S, PATIENCE_STEPS * step_s)
    if work.goal.tune:
        patience_s = max(patience_s, PATIENCE_SHARE * work.goal.budget_s)
    timeout = min(work.timeout, 2 * (seen.startup_s or 0) + patience_s)
    return [Order(work.default, "rehearse", 1, timeout=timeout)]


def of_the_winner(study: Study, budget: Budget) -> list[Order]:
    """The next thing to learn about the best change that may still be offered."""
    job, field = WholeJob(study), ranking.faster(study)
    while job.original and (final := ranking.winner(field, study.work)):
        if orders := _to_judge(job, final.cell) or _to_settle(job, final, budget):
            return orders
        if job.standing(final) is Standing.GOOD:
            break
        if orders := _the_rest(job, final):
            return orders
        field = [other for other in field if other is not final]
    return []


def _to_judge(job: WholeJob, cell: Cell) -> list[Order]:
    """Its rehearsal, and nudged ones of the original for as long as those might excuse it."""
    found = job.results(cell)
    if found is None:
        return [_order(job, cell, "rehearse", 1)]
    if not (found.is_final or job.agrees(cell)) and len(job.nudged) < MOST_NUDGES:
        return [_order(job, job.study.work.default, "nudge", len(job.nudged) + 1)]
    return []


def _to_settle(job: WholeJob, final: Outcome, budget: Budget) -> list[Order]:
    """Another pair of rehearsals, if only their noise keeps the gain from being proven."""
    pairs, gain = len(job.study.rehearsals(final.cell)), job.gain(final)
    standing = job.standing(final)
    has_time = not job.study.work.goal.tune or budget.left_s >= 2 * budget.rehearsal_s
    is_hopeful = standing is Standing.UNPROVEN_GAIN and gain and gain.value > ranking.WORTH_A_CHANGE
    # One disturbed rehearsal must not overrule the final rounds.
    is_owed = pairs == 1 and standing is Standing.NO_GAIN and not _is_no_loss(job, final)
    if not (is_owed or (is_hopeful and has_time and pairs < MOST_PAIRS)):
        return []
    original = _order(job, job.study.work.default, "nudge", pairs)
    return [original, _order(job, final.cell, "rehearse", pairs + 1)]


def _the_rest(job: WholeJob, final: Outcome) -> list[Order]:
    """Finds the change at fault by leaving each out, and has the others proven without it."""
    study, standing = job.study, job.standing(final)
    if standing is Standing.UNPROVEN_GAIN or (
        standing is Standing.NO_GAIN and _is_no_loss(job, final)
    ):
        return []
    for cell in dict.fromkeys(_with_less(final.cell)):
        if cell == final.cell or equals_today(study, cell) or not job.may_try(cell):
            continue
        if orders := _to_judge(job, cell):
            return orders
        if job.agrees(cell) and (standing is not Standing.NO_GAIN or _is_quicker(job, cell)):
            rounds = max(LEAST_USEFUL_ROUNDS, min(study.work.rounds, final.order.rounds))
            is_new = all(other.cell != cell for other in study.stage("confirm"))
            return [Order(cell, "confirm", rounds)] if is_new else []
    return []


def _with_less(cell: Cell) -> Iterator[Cell]:
    """Without one change at a time, those to the code first; and at last with only variables."""
    settings = {n: value for n, value in cell.settings.items() if n != "threads_per_worker"}
    in_code = [name for name in settings if not SETTINGS[name].from_outside]
    as_today = {name: value for name, value in settings.items() if name not in in_code}
    if cell.mode == "dataloader":  # workers reach furthest
        fitting = {n: value for n, value in settings.items() if n != "persistent_workers"}
        yield make_cell(cell.python, "default", **fitting)
    for left_out in in_code:
        kept = {name: value for name, value in cell.settings.items() if name != left_out}
        yield make_cell(cell.python, cell.mode, cell.threads, **kept)
    yield make_cell(cell.python, "default", **settings)
    yield make_cell(cell.python, "default", **as_today)


def _is_no_loss(job: WholeJob, final: Outcome) -> bool:
    """Then its steps are too small a part of the job, and no change is at fault."""
    gain = job.gain(final)
    return gain is None or not gain.below(1)


def _is_quicker(job: WholeJob, cell: Cell) -> bool:
    return job.original is not None and all(
        one.seconds < job.original.seconds for one in job.study.rehearsals(cell)
    )


def _order(job: WholeJob, cell: Cell, stage: str, rounds: int) -> Order:
    assert job.original
    took_s = Budget(job.study).rehearsal_s
    timeout = MOST_SLOWING * took_s + LEAST_PATIENCE_S + start_cost(cell.settings).cold_s
    cuts = json.dumps(asdict(job.original.cuts), sort_keys=True)
    return Order(cell, stage, rounds, timeout=timeout, cuts=cuts)
