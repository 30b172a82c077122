"""How far a script's first step is from its baseline's."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from corewise.changes import each_of
from corewise.measure.launch import Launch
from corewise.records.changes import FirstStep, Piece
from corewise.records.rounds import TOLERANCE, UNLIKE

GIVEN = ("weights", "inputs")
RESULTS = ("outputs", "gradients", "updates")
# Summing in another order flips a few ReLUs and maxima, which a deep network's first layers feel.
GRADIENT_TOLERANCE = 0.02
# In a coarse dtype, another order of sums costs about this many roundings.
ROUNDINGS = 4
# A gradient that should be zero, as of a bias before BatchNorm, is all rounding. So a tensor is
# held to its own size, or to this share of the usual size if that is more.
LEAST_SIZE = 0.01


def likeness(baseline: FirstStep | None, own: FirstStep | None, launch: Launch) -> dict[str, Any]:
    """Fields of `Round`."""
    if baseline is None or own is None:
        return {}
    kinds = [kind for kind in RESULTS if _of_kind(baseline, kind)]
    settings = [setting for setting, _ in each_of(launch.cell.settings)]
    sites, workers = launch.work.profile.sites, launch.changes.loader_workers
    moves_loading = workers is not None and not (sites and sites.loaders[0].workers == workers)
    redrawn = {draw for setting in settings for draw in setting.redraws}
    redrawn |= {"loading"} if moves_loading else set()
    drawn = {*baseline.draws, *own.draws}
    found: dict[str, Any] = {"redrawn": sorted(redrawn & drawn)}
    if own.is_resharded:
        return {**found, "uncompared": "shards"}
    if any(setting.hides_draws and drawn.intersection(setting.redraws) for setting in settings):
        return {**found, "uncompared": "draws"}
    if not kinds:
        return found
    tolerance = GRADIENT_TOLERANCE if "gradients" in kinds else TOLERANCE
    tolerance = max(tolerance, ROUNDINGS * baseline.precision)
    error = max(_worst(baseline, own, kind) for kind in kinds)
    # Unlike batches are the change's own doing if it moves the loading.
    given = GIVEN[:1] if moves_loading else GIVEN
    is_lossy = any(setting.changes_results for setting in settings)
    if not is_lossy and error > tolerance < max(_worst(baseline, own, kind) for kind in given):
        return {**found, "uncompared": "random"}
    checked = {"compared": kinds, "checked_steps": 1, "tolerance": tolerance}
    has_nan = any(piece.not_finite for piece in own.pieces if piece.kind == "gradients")
    return {**found, **checked, "output_error": error, "has_nan": has_nan}


def _of_kind(step: FirstStep, kind: str) -> list[Piece]:
    return [piece for piece in step.pieces if piece.kind == kind]


def _worst(baseline: FirstStep, own: FirstStep, kind: str) -> float:
    """Tensor by tensor: in the sum of all, a small layer could be anything."""
    expected, found = _of_kind(baseline, kind), _of_kind(own, kind)
    if _form(expected) != _form(found):
        return UNLIKE
    if not expected:
        return 0.0
    sizes = [math.hypot(*piece.numbers) for piece in expected]
    usual = statistics.median([size for size in sizes if size] or [1.0])
    errors = (
        math.dist(ours.numbers, theirs.numbers) / max(size, ours.rounding, LEAST_SIZE * usual)
        for ours, theirs, size in zip(expected, found, sizes, strict=True)
    )
    return max(error if error < UNLIKE else UNLIKE for error in errors)


def _form(pieces: Sequence[Piece]) -> list[tuple[list[int], int]]:
    return [(piece.shape, piece.not_finite) for piece in pieces]
