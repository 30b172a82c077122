"""Why a cell's workers or threads did not give their count in speed, short enough for a table."""

from dataclasses import replace

from corewise.analyse.facts import from_counters
from corewise.analyse.intervals import Estimate
from corewise.analyse.probes import WORTHWHILE
from corewise.analyse.study import Outcome, Study
from corewise.causes import gil
from corewise.config.cells import layout_of
from corewise.records.modes import MODES
from corewise.report import words

# Shared caches and the odd serial moment take up to a quarter from work that splits well.
SCALES_FROM = 0.75
# With less of a step spent on loading, no number of loader workers can gain a quarter.
LITTLE_LOADING = 0.2
THE_GIL = "the GIL"


def why_no_faster(outcome: Outcome, study: Study) -> str:
    """Empty for a cell that scales, and where the rounds are too noisy to say that it does not."""
    cell, mode = outcome.cell, MODES[outcome.cell.mode]
    if not outcome.ok or mode.counts is None or outcome.order.against != "serial":
        return ""
    if mode.counts == "loader_workers" and (found := _of_loaders(outcome)):
        return found
    speedup = _from_its_count(outcome, study)
    if cell.threads < 2 or speedup.value >= SCALES_FROM * cell.threads:
        return ""
    if mode.engine == "threads" and _waits_for_gil(outcome, study):
        return THE_GIL
    busy, serial_busy = outcome.own.cores_busy, outcome.baseline.cores_busy
    if mode.engine == "tasks" and SCALES_FROM <= busy < 2 * SCALES_FROM:
        return "one event loop"
    layout, cores = layout_of(cell, study.work.today), study.machine.usable_physical
    threads = layout.workers * (layout.native_threads or 1) + (layout.loader_workers or 0)
    is_full, few = busy >= SCALES_FROM * cores, words.count(cores, "core")
    if threads > cores and (is_full or serial_busy >= SCALES_FROM):
        fills_them_well = is_full and speedup.value * serial_busy >= SCALES_FROM * cores
        return f"only {few}" if fills_them_well else f"crowding on {few}"
    if speedup.is_useless and not speedup.below(SCALES_FROM * cell.threads):
        return ""
    is_busier = busy >= SCALES_FROM * max(1.0, serial_busy * cell.threads)
    if serial_busy and (is_full or is_busier):
        cost = busy / (serial_busy * speedup.value)
        # Where even the baseline fills the cores, as with loader workers, an item costs no more.
        is_full_anyway = is_full and cost < WORTHWHILE
        return f"only {few}" if is_full_anyway else f"{cost:.1f}× the CPU an item"
    return "idle cores"


def _from_its_count(outcome: Outcome, study: Study) -> Estimate:
    """Without what its settings gain, if one worker was measured with the same."""
    cell = outcome.cell
    alone = study.find(replace(cell, threads=1), "matrix") if cell.settings else None
    if alone is None:
        return outcome.ratio
    return outcome.ratio.scaled(1 / alone.ratio.value)


def _of_loaders(outcome: Outcome) -> str:
    turns = [turn for side in outcome.baseline.records for turn in side.turns]
    if any(turn.data_wait_s is None for turn in turns):
        return ""
    share = sum(turn.data_wait_s or 0 for turn in turns) / sum(turn.wall_s for turn in turns)
    return f"little to load ({share:.0%})" if share < LITTLE_LOADING else ""


def _waits_for_gil(outcome: Outcome, study: Study) -> bool:
    windows = [side.watched or side.counters for side in outcome.own.records]
    facts = replace(from_counters(study.machine, windows), read_back=outcome.own.read_back)
    suspicion = gil.suspect(facts)
    return suspicion is not None and suspicion.lost > 0
