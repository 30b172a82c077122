"""From a script's map to the cuts at which two versions of it are compared. It is pure."""

import json
import math
from dataclasses import asdict, replace
from typing import NamedTuple

from corewise.records.rehearsal import CutLoop, Cuts, Rehearsal


class Depth(NamedTuple):
    pass_s: float
    """For one pass through an inner loop."""
    iterations: int
    """The fewest in such a pass."""
    epochs: int
    """Of an outer loop, before its last one."""


# Two short epochs sort the trials. Three, with 21 steps or more, also show every tenth step.
GLANCE, VERDICT = Depth(0.35, 3, 1), Depth(0.5, 6, 2)
# A promised gain needs a heap that has settled. With half a second, one came out 14% too high.
PROOF = VERDICT._replace(pass_s=1.3)
# A quicker pass costs little to finish, and may be one over layers, whose result needs them all.
LEAST_PASS_S = 0.3
# A loader's workers deliver in bursts. The timed half of a pass then holds two of them.
BURSTS = 4
# Sorting and batching need several batches of a list to show what they gain.
SAMPLE_S = 8.0
USUAL_BATCH = 16
# A version may take this much longer than the original to reach the loops that are cut.
UNCUT_SLACK_S = 3.0


def as_mapped(job: Rehearsal) -> Cuts:
    """Where the map itself was cut, which the script is known to survive."""
    return replace(
        job.cuts,
        limits={loop.key: loop.limit for loop in job.loops if loop.limit},
        lengths={loop.key: loop.length for loop in job.loops},
        models=job.models,
        may_ask_for_sample=False,
        most_uncut_s=2 * job.ran_s + UNCUT_SLACK_S if job.is_cut else None,
    )


def at_depth(job: Rehearsal, depth: Depth, loader_workers: int = 0) -> Cuts:
    growing = {part.key for part in job.parts if part.grows}
    limits = {
        loop.key: loop.limit if loop.key in growing else _limit(loop, depth, loader_workers)
        for loop in job.loops
    }
    return replace(as_mapped(job), limits={key: limit for key, limit in limits.items() if limit})


def whole(job: Rehearsal) -> Cuts:
    return replace(as_mapped(job), limits={}, most_uncut_s=None)


def sampled(job: Rehearsal, most_s: float) -> Cuts | None:
    """For a version with other loops: both run whole, on the start of their list of items."""
    cut = [loop for loop in job.loops if loop.limit and not loop.is_nested]
    if len(cut) != 1 or cut[0].source is None or job.trains:
        return None
    name, length = cut[0].source
    item_s = job.stepping_s / length
    kept = math.ceil(max(SAMPLE_S / item_s, min(USUAL_BATCH, most_s / item_s), USUAL_BATCH / 2))
    return replace(whole(job), sample=(name, length, kept)) if kept < length else whole(job)


def as_text(cuts: Cuts) -> str:
    return json.dumps(asdict(cuts), sort_keys=True)


def _limit(loop: CutLoop, depth: Depth, loader_workers: int) -> int:
    if loop.is_outer:
        return depth.epochs
    if not loop.limit and (loop.length or 0) * loop.iteration_s < LEAST_PASS_S:
        return 0
    passes = 1 if loop.is_nested else 1 + depth.epochs
    wanted = max(passes * depth.iterations, round(passes * depth.pass_s / loop.iteration_s))
    return max(
        min(wanted, max(loop.limit, depth.iterations) if loop.limit else wanted),
        BURSTS * loader_workers,
    )
