"""The words for when no fault was found."""

import re
from collections import defaultdict
from collections.abc import Sequence

from corewise.analyse.causes.saturated import CoresFull
from corewise.analyse.causes.unknown import NotMeasured, NotTheWork, OnGpu, TooShort, Unexplained
from corewise.analyse.probes import WORTHWHILE
from corewise.records.inspection import Operator
from corewise.report import words
from corewise.report.causes.base import Wording, either, wording

GPU = "It uses a GPU, and corewise can explain and tune only work that runs on the CPU."


MOST_OPERATORS_NAMED = 3
# By what the heaviest operator is part of.
SHRINKING = {
    "conv": "smaller images, inputs in channels_last or compiling",
    "attention|transformer": "shorter sequences, a smaller model or compiling",
    "lstm|gru|rnn": "shorter sequences or a smaller hidden size",
    "": "a smaller model, compiling, or int8 for inference",
}


@wording.register
def _cores_full(seen: CoresFull) -> Wording:
    evidence = f"{seen.busy:.2f} of {words.count(seen.cores, 'core')} are busy"
    if threads := seen.hardware_threads:
        evidence += (
            f", which a CPU monitor shows as {seen.busy / threads:.0%} because it counts "
            f"{threads} hardware threads: that is all your physical cores"
        )
    if seen.speedup is not None and seen.speedup.value > WORTHWHILE:
        evidence += f", and it runs {seen.speedup} as fast as on one thread"
    if seen.needed_share is None:
        if seen.has_pools and not seen.is_useful:
            evidence += " (a thread that spins looks like one that works)"
        return Wording(
            "The cores are busy; we cannot tell whether all of that work is needed.",
            f"{evidence}.",
            "More threads will not help; only doing less work for each item, or more cores, will.",
        )
    heaviest = _by_caller(seen.operators)[:MOST_OPERATORS_NAMED]
    evidence += f". That maths takes {seen.needed_share:.0%} of the time"
    if heaviest:
        named = (f"{name.removeprefix('aten::')} {share:.0%}" for name, share in heaviest)
        evidence += f": {', '.join(named)}"
    first = heaviest[0][0] if heaviest else ""
    shrinking = next(text for kind, text in SHRINKING.items() if re.search(kind, first))
    return Wording(
        "The cores are busy with the maths that it needs.",
        f"{evidence}.",
        f"More threads will not help, but {shrinking} could shrink that work.",
    )


def _by_caller(operators: Sequence[Operator]) -> list[tuple[str, float]]:
    shares: dict[str, float] = defaultdict(float)
    for one in operators:
        shares[one.within] += one.share
    return sorted(shares.items(), key=lambda pair: -pair[1])


@wording.register
def _unexplained(seen: Unexplained) -> Wording:
    headline = "We cannot tell what holds it back."
    evidence = f"{seen.busy:.2f} of {words.count(seen.usable, 'core')} are busy"
    if seen.speedup is not None:
        evidence += f" and it runs {seen.speedup} as fast as on one thread"
    if seen.hidden:
        return Wording(
            headline,
            f"{evidence}, but we cannot read {either(seen.hidden)} here.",
            "Run corewise as the job's own user, and outside a sandbox such as gVisor.",
        )
    if seen.has_stacks:
        return Wording(
            "No single cause stands out.",
            f"{evidence}, and none of the known causes takes much of the time.",
            "The hot lines and the operators show how it is spread; any gain lies in several.",
        )
    return Wording(
        headline,
        f"{evidence}, but the counters fit none of the known causes.",
        "Memory bandwidth, or a mix of small losses, would look like this; a profiler such as "
        "torch.profiler or py-spy is the next step.",
    )


@wording.register
def _on_gpu(seen: OnGpu) -> Wording:
    remedy = "torch.profiler shows where a GPU's time goes."
    return Wording("The CPU's counters cannot explain it.", GPU, remedy)


@wording.register
def _not_measured(seen: NotMeasured) -> Wording:
    return Wording(
        "There is nothing to explain yet.",
        "The work as run today was not measured on this machine, or did not run.",
        "Mend what failed.",
    )


@wording.register
def _not_the_work(seen: NotTheWork) -> Wording:
    return Wording(
        "We cannot tell what holds it back.",
        "Most of the runs that were watched did not do its work.",
        "Have each run start from the same files.",
    )


@wording.register
def _too_short(seen: TooShort) -> Wording:
    return Wording(
        "We cannot tell what holds it back.",
        "It ended too soon after its start to be watched.",
        "Give it a few seconds of work.",
    )
