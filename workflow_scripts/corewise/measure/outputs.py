"""How far a cell's first results are from its baseline's. Rehearsals look further."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from corewise.changes import each_of, is_lossy, is_other_work
from corewise.records.cells import Cell
from corewise.records.rounds import TOLERANCE, UNLIKE
from corewise.worker.values import Output

# Closer than this, two outputs are each other's match, and no other need be looked for.
SURELY_A_MATCH = 1e-6


class FirstResults(NamedTuple):
    computed: Sequence[Output]
    given: Sequence[Output] = ()
    """A script's weights and inputs. A function is built from a seed of ours."""
    draws: bool = False
    """Whether a script's model drew random numbers."""
    precision: float = 0.0


def likeness(baseline: FirstResults, own: FirstResults, cell: Cell) -> dict[str, Any]:
    """Fields of `Round`. There are none where the two would differ whatever they compute."""
    error = compare(baseline.computed, own.computed)
    tolerance = max(TOLERANCE, baseline.precision)
    redraws = baseline.draws and any(setting.redraws for setting, _ in each_of(cell.settings))
    begins_otherwise = (compare(baseline.given, own.given) or 0) > tolerance
    is_excused = redraws or (begins_otherwise and not is_lossy(cell.settings))
    if is_other_work(cell.settings) or (is_excused and (error or 0) > tolerance):
        return {}
    return {
        "output_error": error,
        "tolerance": tolerance,
        "checked_steps": sum(output.steps for output in own.computed),
        "has_nan": has_nan(own.computed),
        "keeps_state": keeps_state(baseline.computed),
    }


def compare(baseline: Sequence[Output], cell: Sequence[Output]) -> float | None:
    """The worst of the steps; None if there was nothing to compare.

    Steps that ran at once may have ended in any order, so each meets the nearest that is left.
    """
    if not (baseline and cell and any(output.numbers for output in (*baseline, *cell))):
        return None
    left, worst = list(cell), 0.0
    for expected in baseline[: len(cell)]:
        errors = []
        for found in left:
            errors.append(_difference(expected, found))
            if errors[-1] <= SURELY_A_MATCH:
                break
        worst = max(worst, min(errors))
        del left[errors.index(min(errors))]
    return worst


def has_nan(outputs: Sequence[Output]) -> bool:
    return any(math.isnan(number) for output in outputs for number in output.numbers)


def keeps_state(outputs: Sequence[Output]) -> bool:
    if any(output.varies_anyway for output in outputs):
        return False
    return any(_difference(outputs[0], later) > SURELY_A_MATCH for later in outputs[1:])


def _difference(baseline: Output, cell: Output) -> float:
    if (baseline.shapes, baseline.not_finite) != (cell.shapes, cell.not_finite):
        return UNLIKE
    return (output_error(baseline.numbers, cell.numbers) or 0.0) if cell.numbers else 0.0


def output_error(baseline: list[float] | None, cell: list[float] | None) -> float | None:
    """The relative L2 difference."""
    if baseline is None or cell is None:
        return None
    if len(baseline) != len(cell) or all(map(math.isnan, cell)):
        return UNLIKE
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(baseline, cell, strict=True)
        if math.isfinite(ours) or str(ours) != str(theirs)
    ]
    difference = math.hypot(*(ours - theirs for ours, theirs in pairs))
    error = difference / (math.hypot(*(ours for ours, _ in pairs)) or 1.0)
    return min(error, UNLIKE) if math.isfinite(error) else UNLIKE
