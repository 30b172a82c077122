"""The words for when its threads have nothing to run."""

from corewise.analyse.causes.gil import GilWaiters, Handovers
from corewise.analyse.causes.small_ops import OneThread, PoorScaling, TinyOperators
from corewise.analyse.causes.waiting import Asleep
from corewise.report import words
from corewise.report.causes.base import SLEEP_TEST, Wording, wording


def _gil(evidence: str) -> Wording:
    return Wording(
        "Its Python threads take turns: only one may run Python at a time (the GIL).",
        evidence,
        "Use processes instead of threads, or a free-threaded Python.",
    )


@wording.register
def _gil_waiters(seen: GilWaiters) -> Wording:
    return _gil(
        f"On average {seen.waiters:.1f} of its threads were waiting for the GIL, and "
        f"{seen.busy:.2f} of {seen.usable:g} cores were busy."
    )


@wording.register
def _handovers(seen: Handovers) -> Wording:
    return _gil(
        f"{seen.threads} threads share {seen.busy:.2f} cores and keep handing over to one "
        "another, as they do under the GIL (another lock would look the same)."
    )


@wording.register
def _asleep(seen: Asleep) -> Wording:
    return Wording(
        "It spends its time waiting, not computing.",
        f"A worker is asleep or blocked {seen.share:.0%} of the time, on something like the disk, "
        "the network, a lock or a timer.",
        "Overlap the waits with more threads or asyncio tasks, or remove them; faster cores will "
        "not help.",
    )


@wording.register
def _poor_scaling(seen: PoorScaling) -> Wording:
    return Wording(
        "Its operations are too small to share among threads.",
        f"{seen.threads} threads run it {seen.speedup} as fast as one, so little of each step is "
        "large enough to split, or plain Python runs between the operations.",
        "Use larger batches, or one process for each core with one thread in each.",
        SLEEP_TEST,
    )


@wording.register
def _tiny_operators(seen: TinyOperators) -> Wording:
    return Wording(
        "Its operations are too small to share among threads.",
        f"A typical one takes {words.duration(seen.typical_s)}, and only {seen.share:.0%} of the "
        "time is in them; the rest goes to Python and autograd between them.",
        "Use larger batches, or layers that take a whole sequence at once.",
    )


@wording.register
def _one_thread(seen: OneThread) -> Wording:
    work = "plain Python or operations too small to split" if seen.has_pools else "serial code"
    evidence = f"{seen.busy:.2f} of {seen.usable:g} cores are busy with {work}"
    if seen.is_gil_ruled_out:
        evidence += ", and no thread waits for the GIL"
    remedy = (
        "Split the work among processes, one for each core, or hand it to torch or NumPy in large "
        "batches."
    )
    if seen.may_be_capped:
        remedy += " If it calls set_num_threads(1), remove that first."
    return Wording(
        "It runs on one thread, and one thread can fill only one core.",
        f"{evidence}.",
        remedy,
        "offered {change}, it kept {busy:.2f} cores busy, at {ratio} the speed",
    )
