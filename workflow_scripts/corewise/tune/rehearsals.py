"""The orders for a script's rehearsals: its map, its trials and its first final round."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from corewise.analyse.study import Outcome, Study
from corewise.changes import each_of, start_cost
from corewise.records.cells import Cell
from corewise.records.orders import Order
from corewise.records.rehearsal import Cuts, Rehearsal
from corewise.records.work import Work
from corewise.rehearse import cuts, same_results
from corewise.tune.bench import Bench
from corewise.tune.costs import MOST_UNBUDGETED_S
from corewise.tune.layouts import LEAST_DATA_SHARE

MAP = "map"
# Beside its start-up, a map gets this many seconds, or the time of this many steps: three epochs of
# four slow steps, each with a validation, and room for a noisy machine.
LEAST_PATIENCE_S = 30.0
PATIENCE_STEPS = 50
# Nothing that changes the code is offered without the map, so a tuner waits longer for it.
PATIENCE_SHARE = 0.4
# A change that makes the rehearsal this many times as long is no gain.
MOST_SLOWING = 4.0
# A job is run whole only if one run takes no more than this share of the time that there is.
WHOLE_SHARE = 0.2


def the_map(study: Study, stage: str = MAP) -> list[Order]:
    """Of a command that runs Python."""
    work, inspection = study.work, study.time_use.inspection
    seen = study.default.own.records[0] if study.default else study.inspected
    if work.proves and seen is None:  # this version has failed, and the other may yet run
        return [Order(work.default, stage, 1)]
    if not (study.target.is_command and seen and seen.read_back.python_version) or study.uses_gpu:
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


def screen(bench: Bench, cells: Sequence[Cell], group: int) -> list[Outcome]:
    """One short round of each, with nothing recorded."""
    job, found = bench.study.rehearsal, []
    assert job
    for way in _ways(bench.study, job, cells, cuts.GLANCE) if cells else ():
        way = replace(way, seed=way.seed + group, is_recorded=False)
        orders = [_order(job, cell, "screen", way) for cell in cells]
        bench.measure(orders)
        found = bench.outcomes_of(orders)
        if not all(outcome.original_failed for outcome in found):
            break
    return found


def first_round(bench: Bench, cells: Sequence[Cell], stage: str) -> list[Order]:
    """With the quickest cuts that the original survives, and that the first cell lines up with."""
    job = bench.study.rehearsal_of(MAP if stage == "confirm" else "map other")
    assert job
    orders: list[Order] = []
    for way in _ways(bench.study, job, cells, cuts.PROOF if stage == "confirm" else cuts.VERDICT):
        if orders and not _needs_other_cuts(bench.outcomes_of(orders)[0], way):
            continue
        trial = bench.study.find(cells[0], "screen")
        if trial and not way.limits:
            way = replace(way, pace=trial.rehearsals[0][0].ran_s / trial.rehearsals[0][1].ran_s)
        orders = [_order(job, cell, stage, way) for cell in cells]
        bench.measure(orders)
    return orders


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
    time_s = work.goal.budget_s if work.goal.tune else max(MOST_UNBUDGETED_S, work.timeout)
    allowed_s = WHOLE_SHARE * time_s
    fits = job.has_length and job.seconds <= allowed_s
    return cuts.sampled(job, allowed_s / 2) or (cuts.whole(job) if fits else None)


def _restructures(cells: Sequence[Cell]) -> bool:
    return any(one.restructures for cell in cells for one, _ in each_of(cell.settings))


def _order(job: Rehearsal, cell: Cell, stage: str, way: Cuts) -> Order:
    took_s = job.imports_s + job.ran_s if way.limits or way.sample else job.seconds
    timeout = MOST_SLOWING * (took_s + start_cost(cell.settings).cold_s) + LEAST_PATIENCE_S
    has_looks = stage != "screen"
    return Order(cell, stage, 1, timeout=timeout, has_looks=has_looks, cuts=cuts.as_text(way))
