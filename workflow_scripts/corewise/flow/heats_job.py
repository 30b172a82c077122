"""The timing job of probes, trials and final rounds: several cells against one baseline."""

import contextlib
import json
import math
from collections.abc import Sequence

from corewise.flow import store
from corewise.flow.batch import Batch
from corewise.flow.folders import Folders
from corewise.flow.rounds import measure_and_store
from corewise.measure.forking import may_fork, more_imports_s
from corewise.measure.importers import BorrowedImporters, OwnImporters
from corewise.measure.round import fit_together
from corewise.measure.target import Comparison, Target
from corewise.records.orders import Order
from corewise.search.costs import MOST_IN_HEAT
from corewise.settings import is_costly
from corewise.targets import target_of


def heats(folders: Folders, snakemake: str, batch_id: str, round_number: str) -> None:
    """Its output lists the orders that the clock did not reach."""
    batch, number = Batch.read(folders, batch_id), int(round_number)
    work, waiting = batch.orders(folders)
    target, first = target_of(work), waiting[0]
    within_s = math.inf if first.within_s is None else first.within_s
    patience_s = math.inf if first.within_s is None else first.timeout or math.inf
    # Alone, a cell would have a baseline for half of its round.
    each_s, spent_s, done = target.round_seconds(first, cores=math.inf) / 2, 0.0, 0
    with contextlib.closing(OwnImporters()) as own:
        importers = BorrowedImporters.of(int(snakemake)) or own
        while waiting and (done == 0 or spent_s + each_s <= within_s):
            heat = next_heat(target, waiting, within_s - spent_s, each_s)
            waiting = [order for order in waiting if order not in heat]
            paths = {order: folders.round(order.id, number) for order in heat}
            if new := [order for order in heat if batch.is_forced or not paths[order].exists()]:
                allowed_s = patience_s - spent_s
                measure_and_store(folders, int(snakemake), work, new, number, importers, allowed_s)
            # From the files, so that a second run, which measures nothing, stops at the same cell.
            for record in (json.loads(store.round_body(path)) for path in paths.values()):
                spent_s += record["elapsed_s"] + record["overhead_s"]
            done += len(heat)
            each_s = spent_s / done or each_s
    store.write_json(batch.output(folders), [order.id for order in waiting])


def next_heat(
    target: Target, waiting: Sequence[Order], left_s: float, side_s: float
) -> list[Order]:
    """The first order, and as many that can start beside it as there is time and memory for."""
    work, (first, *others) = target.work, waiting

    def kind(order: Order) -> tuple[str, bool, bool]:
        return order.cell.python, may_fork(work, order), is_costly(order.cell.settings)

    heat = [first]
    for order in (order for order in others if kind(order) == kind(first)):
        larger = [*heat, order]
        comparisons = [Comparison.of(target, each) for each in larger]
        needed_s = (1 + len(larger)) * side_s + more_imports_s(work, larger)
        if len(larger) > MOST_IN_HEAT or not fit_together(comparisons):
            break
        if needed_s <= left_s:  # or a later cell may still fit, if it needs no imports
            heat = larger
    return heat
