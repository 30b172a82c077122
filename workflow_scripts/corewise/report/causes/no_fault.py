"""The words for when no fault was found."""

from corewise.analyse.causes.saturated import CoresFull
from corewise.analyse.causes.unknown import NotMeasured, NotTheWork, OnGpu, Unexplained
from corewise.analyse.probes import WORTHWHILE
from corewise.report import words
from corewise.report.causes.base import Wording, either, wording

GPU = "It uses a GPU, and corewise can explain and tune only work that runs on the CPU."


@wording.register
def _cores_full(seen: CoresFull) -> Wording:
    headline = "Nothing is wrong: the cores are already doing useful work."
    evidence = f"{seen.busy:.2f} of {words.count(seen.cores, 'core')} are busy"
    if threads := seen.hardware_threads:
        evidence += (
            f", which a CPU monitor shows as {seen.busy / threads:.0%} because it counts "
            f"{threads} hardware threads: that is all your physical cores"
        )
    if seen.speedup is not None and seen.speedup.value > WORTHWHILE:
        evidence += f", and it runs {seen.speedup} as fast as on one thread"
    if not seen.is_useful:
        headline = "The cores are busy."
        if seen.has_pools:
            evidence += " (a thread that spins looks like one that works)"
    remedy = "More threads will not help; only doing less work for each item, or more cores, will."
    return Wording(headline, f"{evidence}.", remedy)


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
