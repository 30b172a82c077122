"""What a matrix's other batch sizes gave: throughput against latency."""

from typing import Any

from corewise.analyse.study import Study
from corewise.changes.batch_size import SETTING as BATCH_SIZE
from corewise.config.cells import with_settings
from corewise.records.cells import Cell


def batch_sizes(study: Study) -> list[dict[str, Any]]:
    """Of the cells that differ from the fastest resized one in their batch size alone."""
    resized = [one for one in study.comparable if BATCH_SIZE.name in one.cell.settings]
    if not resized:
        return []
    way, serial = _unsized(resized[0].cell), resized[0].baseline
    alike = {o.cell.settings[BATCH_SIZE.name]: o for o in resized if _unsized(o.cell) == way}
    # By their ratios, since the machine's speed drifts from one cell to the next.
    return [
        {
            "batch_size": size,
            "items_per_s": serial.rate.value * alike[size].ratio.value,
            "latency_s": serial.latency_p50_s / alike[size].latency_ratio.value,
        }
        for size in sorted(alike)
    ]


def _unsized(cell: Cell) -> Cell:
    return with_settings(cell, **{BATCH_SIZE.name: BATCH_SIZE.default})
