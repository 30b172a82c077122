"""Rounds in which two versions of a script are rehearsed in turns: trials, and the final ones."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from corewise.analyse.effort import equals_today
from corewise.analyse.objections import lossy_parts
from corewise.analyse.ranking import score
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import is_close
from corewise.analyse.verdicts import UNDECIDED, margin_of, verdict
from corewise.analyse.whole_job import Standing, WholeJob
from corewise.changes import each_of, is_lossy, start_cost
from corewise.config.cells import make_cell
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS, LOOKS, Order
from corewise.records.rehearsal import Cuts, Rehearsal
from corewise.records.work import Work
from corewise.rehearse import cuts, same_results
from corewise.tune.bench import Bench
from corewise.tune.bets import LEAST_DATA_SHARE
from corewise.tune.budget import Budget
from corewise.tune.looks import margin_for

MAP = "map"
# Beside its start-up, a map gets this many seconds, or the time of this many steps: three epochs of
# four slow steps, each with a validation, and room for a noisy machine.
LEAST_PATIENCE_S = 30.0
PATIENCE_STEPS = 50
# Nothing that changes the code is offered without the map, so a tuner waits longer for it.
PATIENCE_SHARE = 0.4
# A change that makes the rehearsal this many times as long is no gain.
MOST_SLOWING = 4.0
# Of the time that the map took after its imports, before any round has shown better.
TRIAL_SHARE, FINAL_SHARE = 0.4, 0.8
# Where no budget is set, no round is begun that would take all of them past this.
MOST_S = 300.0
# A job is run whole only if one run takes no more than this share of the time that there is.
WHOLE_SHARE = 0.2
# To find the change that spoilt a mix, and to offer the rest, a user will wait this much longer.
MOST_OVERRUN_S = 120.0
WITH_WORKERS = ("threads_per_worker", "persistent_workers")


def the_map(study: Study, stage: str = MAP) -> list[Order]:
    """Of a command that runs Python."""
    work, inspection = study.work, study.time_use.inspection
    seen = study.default.own.records[0] if study.default else study.inspected
    if work.proves and seen is None:  # this version has failed, and the other may yet run
        return [Order(work.default, stage, 1)]
    if not (study.target.is_program and seen and seen.read_back.python_version) or study.uses_gpu:
        return []
    if stage == MAP and work.only_inspects and inspection.step_s is None:
        return []  # it has no loop to cut
    if not work.only_inspects and study.target.unit == "runs" and work.profile.sites is None:
        return []  # its rounds are the whole job, and only variables reach it
    step_s = work.profile.step_s or inspection.step_s or seen.wall_s
    patience_s = max(LEAST_PATIENCE_S, PATIENCE_STEPS * step_s)
    if work.goal.tune or work.proves:
        patience_s = max(patience_s, PATIENCE_SHARE * work.goal.budget_s)
    timeout = min(work.timeout, 2 * (seen.startup_s or 0) + patience_s)
    return [Order(work.default, stage, 1, timeout=timeout)]


def can_time(job: Rehearsal, work: Work, cell: Cell) -> bool:
    return not _restructures([cell]) or _uncut(job, work) is not None


def trial_s(study: Study) -> float:
    """For one side of a heat."""
    if heats := [outcome.elapsed_s for outcome in study.stage("screen")]:
        return statistics.median(heats)
    assert study.rehearsal
    return 1 + TRIAL_SHARE * study.rehearsal.ran_s


def round_s(study: Study, cells: int) -> float:
    assert study.rehearsal
    return study.rehearsal.imports_s + (1 + cells) * (1 + FINAL_SHARE * study.rehearsal.ran_s)


def screen(bench: Bench, cells: Sequence[Cell], heat: int) -> dict[Cell, Outcome]:
    """One short round of each, with nothing recorded."""
    job, found = bench.study.rehearsal, []
    assert job
    for way in _ways(bench.study, job, cells, cuts.GLANCE) if cells else ():
        way = replace(way, seed=way.seed + heat, is_recorded=False)
        orders = [_order(job, cell, "screen", way) for cell in cells]
        bench.measure("screen", orders)
        found = bench.outcomes_of(orders)
        if not all(outcome.original_failed for outcome in found):
            break
    return {outcome.cell: outcome for outcome in found}


def prove(bench: Bench, cells: Sequence[Cell], kept_back_s: float = 0.0) -> bool:
    """Whether the first cell's gain is proven. If it fails or differs, the rest of it is tried."""
    finals = final_rounds(bench, cells, "confirm", kept_back_s)
    if not finals or is_second_answer(final := finals[0], bench.study):
        return False
    if final.ok and WholeJob(bench.study).agrees(final):
        return WholeJob(bench.study).standing(final) is Standing.GOOD
    rests = [one for one in _with_less(final.cell) if not equals_today(bench.study, one)]
    orders = [replace(final.order, cell=one, stage="screen", rounds=1) for one in rests]
    side_s = max(final.elapsed_s / len(final.rounds), round_s(bench.study, 1)) / 2
    left_s = Budget(bench.study).left_s + MOST_OVERRUN_S - 2 * LEAST_USEFUL_ROUNDS * side_s
    orders = orders[: max(0, int(left_s / side_s) - 1)]
    bench.measure("screen", orders)
    job = WholeJob(bench.study)
    sound = [one for one in bench.outcomes_of(orders) if one.ok and job.agrees(one)]
    best = max(sound, key=lambda one: one.ratio.value, default=None)
    return best is not None and prove(bench, [best.cell], kept_back_s)


def is_second_answer(final: Outcome, study: Study) -> bool:
    """Whether it alters the results by design, and the user has not allowed that."""
    return bool(final.order.cuts and lossy_parts(final.cell).difference(study.work.goal.allow))


def _with_less(cell: Cell) -> list[Cell]:
    """Without one change to the code at a time; without its variables; and with only those."""
    settings, way = cell.settings, (cell.python, cell.mode, cell.threads)
    variables = {one.name: value for one, value in each_of(settings) if one.from_outside}
    found = [
        make_cell(*way, **{name: one for name, one in settings.items() if name != left_out})
        for left_out in sorted(settings.keys() - variables.keys())
    ]
    found.append(make_cell(*way, **{n: one for n, one in settings.items() if n not in variables}))
    for kept in (settings, variables):
        as_today = {name: one for name, one in kept.items() if name not in WITH_WORKERS}
        found.append(make_cell(cell.python, "default", **as_today))
    return [one for one in dict.fromkeys(found) if one != cell]


def final_rounds(
    bench: Bench, cells: Sequence[Cell], stage: str, kept_back_s: float = 0.0
) -> list[Outcome]:
    """Rounds of new interpreters, until the first cell's results and its gain are known."""
    job = bench.study.rehearsal_of(MAP if stage == "confirm" else "map other")
    assert job
    orders: list[Order] = []
    depth = cuts.PROOF if stage == "confirm" else cuts.VERDICT
    for way in _ways(bench.study, job, cells, depth) if cells else ():
        if orders and not _needs_other_cuts(bench.outcomes_of(orders)[0], way):
            continue
        trial = bench.study.find(cells[0], "screen")
        if trial and not way.limits:
            way = replace(way, pace=trial.rehearsals[0][0].ran_s / trial.rehearsals[0][1].ran_s)
        orders = [_order(job, cell, stage, way) for cell in cells]
        bench.measure(stage, orders)
    least = bench.rounds_to_reach(orders[0]) if orders and stage == "prove" else 0
    while orders:
        first, *others = bench.outcomes_of(orders)
        if not (
            _needs_a_round(bench.study, first, kept_back_s)
            or (first.ok and len(first.rounds) < least)
        ):
            return [first, *others]
        going = [first, *(one for one in others if one.ok and len(one.rounds) < LOOKS[0])]
        bench.measure(stage, [replace(one.order, rounds=len(one.rounds) + 1) for one in going])
    return []


def _ways(study: Study, job: Rehearsal, cells: Sequence[Cell], depth: cuts.Depth) -> Iterator[Cuts]:
    """The quickest first. The final rounds get another seed than the map had."""
    work = study.work
    loader, sites = work.profile.loader, work.profile.sites
    workers = [cell.threads for cell in cells if cell.mode == "dataloader"]
    if loader and (study.time_use.phases or {}).get("data", 1) >= LEAST_DATA_SHARE:
        workers.append(loader.workers)  # their bursts show only where the script waits for them
    most = max(workers, default=0)
    ways = [] if _restructures(cells) else [cuts.at_depth(job, depth, most), cuts.as_mapped(job)]
    # Several sides hinder each other's imports, which none of our own changes makes longer.
    imports_s = None if work.against or work.goal.diffs else job.imports_s
    flags = sites.flags.values() if sites else ()
    options = sorted(flag.lstrip("-").partition("=")[0] for flag in flags)
    for way in filter(None, [*ways, _uncut(job, work)]):
        yield replace(way, seed=way.seed + 1, imports_s=imports_s, options=options)


def _needs_other_cuts(outcome: Outcome, way: Cuts) -> bool:
    if outcome.original_failed:
        return True
    pair = outcome.rehearsals[:1]
    return bool(pair and not way.limits and same_results.misalignment(*pair[0]))


def _uncut(job: Rehearsal, work: Work) -> Cuts | None:
    allowed_s = WHOLE_SHARE * (work.goal.budget_s if work.goal.tune else max(MOST_S, work.timeout))
    fits = job.has_length and job.seconds <= allowed_s
    return cuts.sampled(job, allowed_s / 2) or (cuts.whole(job) if fits else None)


def _restructures(cells: Sequence[Cell]) -> bool:
    return any(one.restructures for cell in cells for one, _ in each_of(cell.settings))


def _order(job: Rehearsal, cell: Cell, stage: str, way: Cuts) -> Order:
    took_s = job.imports_s + job.ran_s if way.limits or way.sample else job.seconds
    timeout = MOST_SLOWING * (took_s + start_cost(cell.settings).cold_s) + LEAST_PATIENCE_S
    has_looks = stage != "screen"
    return Order(cell, stage, 1, timeout=timeout, has_looks=has_looks, cuts=cuts.as_text(way))


def _needs_a_round(study: Study, outcome: Outcome, kept_back_s: float) -> bool:
    work, count, job = study.work, len(outcome.rounds), WholeJob(study)
    found = job.results(outcome)
    if not (outcome.ok and found):
        return False
    if not (job.agrees(outcome) or is_lossy(outcome.cell.settings)):
        return not found.is_final and count <= same_results.MOST_NUDGES
    if outcome.order.stage == "prove" and not work.proves:
        return False  # a comparison has its timings from the steps
    if count < (LEAST_USEFUL_ROUNDS if work.auto_rounds or work.goal.tune else work.rounds):
        return True
    gain = score(outcome, work)
    if outcome.order.stage == "prove":
        is_settled = verdict(gain, margin_of(work)) != UNDECIDED
    else:
        has_none = gain.high is not None and (gain.high < 1 or is_close(gain.high, 1))
        is_settled = has_none or (gain.above(1) and gain.is_within(margin_for(work, gain)))
    kept_back_s *= gain.above(1)  # no answer at all is worse than a late one
    left_s = Budget(study).left_s - kept_back_s if work.goal.tune else MOST_S - outcome.elapsed_s
    may_go_on = (work.has_margin or work.goal.tune) and count < LOOKS[-1]
    return may_go_on and not is_settled and outcome.elapsed_s / count <= left_s
