"""Why a cell's workers or threads did not give their count in speed."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from corewise.analyse.facts import from_counters
from corewise.analyse.intervals import Estimate
from corewise.analyse.probes import WORTHWHILE
from corewise.analyse.study import Outcome, Study
from corewise.causes import gil
from corewise.config.cells import layout_of
from corewise.records.modes import MODES

# Shared caches and the odd serial moment take up to a quarter from work that splits well.
SCALES_FROM = 0.75
# With less of a step spent on loading, no number of loader workers can gain a quarter.
LITTLE_LOADING = 0.2


class Limit(Enum):
    GIL = auto()
    EVENT_LOOP = auto()
    LITTLE_LOADING = auto()
    CORES = auto()
    CROWDING = auto()
    OVERHEAD = auto()
    IDLE = auto()


@dataclass(frozen=True)
class Shortfall:
    limit: Limit
    figure: float = 0.0
    """The share of loading, the cores, or the CPU time for an item over serial's."""


def shortfall(outcome: Outcome, study: Study) -> Shortfall | None:
    """None for a cell that scales, and where the rounds are too noisy to say that it does not."""
    cell, mode = outcome.cell, MODES[outcome.cell.mode]
    if not outcome.ok or mode.counts is None or outcome.order.against != "serial":
        return None
    if mode.counts == "loader_workers" and (found := _of_loaders(outcome)):
        return found
    speedup = _from_its_count(outcome, study)
    if cell.threads < 2 or speedup.value >= SCALES_FROM * cell.threads:
        return None
    if mode.engine == "threads" and _waits_for_gil(outcome, study):
        return Shortfall(Limit.GIL)
    busy, serial_busy = outcome.own.cores_busy, outcome.baseline.cores_busy
    if mode.engine == "tasks" and SCALES_FROM <= busy < 2 * SCALES_FROM:
        return Shortfall(Limit.EVENT_LOOP)
    layout, cores = layout_of(cell, study.work.today), study.machine.usable_physical
    threads = layout.workers * (layout.native_threads or 1) + (layout.loader_workers or 0)
    is_full = busy >= SCALES_FROM * cores
    if threads > cores and (is_full or serial_busy >= SCALES_FROM):
        fills_them_well = is_full and speedup.value * serial_busy >= SCALES_FROM * cores
        return Shortfall(Limit.CORES if fills_them_well else Limit.CROWDING, cores)
    if speedup.is_useless and not speedup.below(SCALES_FROM * cell.threads):
        return None
    is_busier = busy >= SCALES_FROM * max(1.0, serial_busy * cell.threads)
    if serial_busy and (is_full or is_busier):
        cost = busy / (serial_busy * speedup.value)
        # Where even the baseline fills the cores, as with loader workers, an item costs no more.
        is_full_anyway = is_full and cost < WORTHWHILE
        return Shortfall(Limit.CORES, cores) if is_full_anyway else Shortfall(Limit.OVERHEAD, cost)
    return Shortfall(Limit.IDLE)


def _from_its_count(outcome: Outcome, study: Study) -> Estimate:
    """Without what its settings gain, if one worker was measured with the same."""
    cell = outcome.cell
    alone = study.find(replace(cell, threads=1), "matrix") if cell.settings else None
    if alone is None:
        return outcome.ratio
    return outcome.ratio.scaled(1 / alone.ratio.value)


def _of_loaders(outcome: Outcome) -> Shortfall | None:
    turns = [turn for side in outcome.baseline.records for turn in side.turns]
    if any(turn.data_wait_s is None for turn in turns):
        return None
    share = sum(turn.data_wait_s or 0 for turn in turns) / sum(turn.wall_s for turn in turns)
    return Shortfall(Limit.LITTLE_LOADING, share) if share < LITTLE_LOADING else None


def _waits_for_gil(outcome: Outcome, study: Study) -> bool:
    windows = [side.watched or side.counters for side in outcome.own.records]
    facts = replace(from_counters(study.machine, windows), read_back=outcome.own.read_back)
    suspicion = gil.suspect(facts)
    return suspicion is not None and suspicion.lost > 0
