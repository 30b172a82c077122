"""The probes that several causes use, and the usual ways to judge one."""

from typing import Any

from corewise.analyse.facts import OPENMP, Facts
from corewise.analyse.study import Outcome
from corewise.analyse.ties import is_close
from corewise.config.cells import make_cell
from corewise.records.cells import Cell

# A change must be worth this much before we call the thing that it removes a fault.
WORTHWHILE = 1.1
# As a power of two, in cycles: the shortest spin that OpenBLAS accepts.
SHORTEST_BLAS_SPIN = "4"


def if_faster(probe: Outcome) -> bool | None:
    ratio = probe.ratio
    if ratio.above(1) and ratio.value >= WORTHWHILE:
        return True
    if ratio.below(WORTHWHILE) or ratio.value < 1 or is_close(ratio.value, 1):
        return False
    return None


def took_effect(probe: Outcome) -> bool:
    """A program may override the variables through which we asked for more threads."""
    pools = probe.own.read_back.adjustable_pools.values()
    asked = probe.cell.threads if probe.cell.mode == "intra_op" else 1
    return min(pools, default=asked) >= asked and probe.own.records[0].counters.cpus != 1


def as_today(facts: Facts, /, **settings: Any) -> Cell:
    return make_cell(facts.python, "default", **settings)


def with_threads(facts: Facts, native: int, workers: int | None = None) -> Cell:
    """Today's mode with its threads set by us, clear of the user's variables and calls."""
    today = facts.today
    settings = {**today.settings, "threads_per_worker": native}
    settings.pop("env", None)
    if facts.loader_workers:
        return make_cell(facts.python, "dataloader", workers or facts.loader_workers, **settings)
    if today.workers > 1:
        return make_cell(facts.python, today.mode, workers or today.workers, **settings)
    return make_cell(facts.python, "intra_op", native, **settings)


def without_spinning(facts: Facts) -> Cell:
    """Today's run with idle pool threads put to sleep; OpenBLAS has a knob of its own."""
    settings: dict[str, Any] = {}
    if OPENMP.intersection(facts.libraries):
        settings["wait_policy"] = "passive"
    if "openblas" in facts.libraries:
        settings["env"] = {"OPENBLAS_THREAD_TIMEOUT": SHORTEST_BLAS_SPIN}
    return as_today(facts, **settings)
