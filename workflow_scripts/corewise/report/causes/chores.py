"""The words for when each step does something that need not be done so often."""

from corewise.analyse.causes.blocked_event_loop import Blocking
from corewise.analyse.causes.checkpoints import Saving
from corewise.analyse.causes.garbage_collection import Collections
from corewise.analyse.causes.hot_line import Hot
from corewise.analyse.causes.reloading import Reloads
from corewise.analyse.causes.step_logging import Logging
from corewise.analyse.causes.validation import Validating
from corewise.report import words
from corewise.report.causes.base import Wording, wording

# In cores: a line that computes keeps one busy.
WAITS_UNDER = 0.5


@wording.register
def _collections(seen: Collections) -> Wording:
    if seen.is_asked_for:
        return Wording(
            "It calls the garbage collector again and again.",
            f"`gc.collect()` takes {seen.share:.0%} of the time: it visits every Python object.",
            "Make that call only every hundredth step of this loop, and watch its memory. Keep the "
            "other calls: they may free large objects that refer to each other.",
        )
    return Wording(
        "Python's garbage collector keeps starting by itself.",
        f"It takes {seen.share:.0%} of the time, as it does among many small objects.",
        "Call `gc.freeze()` once the data is loaded and `gc.set_threshold(100_000)`, or keep the "
        "data in arrays.",
    )


@wording.register
def _saving(seen: Saving) -> Wording:
    return Wording(
        "It saves or copies its weights too often.",
        f"That takes {seen.share:.0%} of the time.",
        "Do it every few minutes, or once an epoch.",
    )


@wording.register
def _logging(seen: Logging) -> Wording:
    return Wording(
        "It logs, plots or prints too often.",
        f"That takes {seen.share:.0%} of the time.",
        "Do it every hundredth step, or once an epoch, and log plain numbers.",
    )


@wording.register
def _validating(seen: Validating) -> Wording:
    return Wording(
        "It spends much of its time on validation.",
        f"That takes {seen.share:.0%} of the time.",
        "Validate less often, or on a part of the data.",
    )


@wording.register
def _reloads(seen: Reloads) -> Wording:
    if seen.is_model:
        return Wording(
            "It builds or loads a model again and again.",
            f"That takes {seen.share:.0%} of the time.",
            "Do it once, before the loop, and keep the model.",
        )
    return Wording(
        "It reads the same file again and again.",
        f"That takes {seen.share:.0%} of the time.",
        "Read it once, before the loop or in the dataset's `__init__`, and keep what it holds.",
    )


@wording.register
def _blocking(seen: Blocking) -> Wording:
    doing = "computes" if seen.computes else "makes a call that blocks"
    remedy = "Hand that call to a thread, with `await asyncio.to_thread(...)`"
    return Wording(
        "A coroutine blocks the event loop.",
        f"It {doing} for {seen.share:.0%} of the time, and holds up "
        f"{words.count(seen.other_tasks, 'other task')}.",
        f"{remedy}." if seen.computes else f"{remedy}, or use its async form.",
    )


@wording.register
def _hot(seen: Hot) -> Wording:
    line = seen.line
    evidence = f"It takes {line.share:.0%}, with {line.cores_busy:.1f} cores busy"
    if seen.share > line.share:
        evidence += f", and all of `{line.frame.function}` takes {seen.share:.0%}"
    if seen.callee:
        evidence += f", mostly in {seen.callee}"
    remedy = "Do it less often, keep its result, or give torch or NumPy many items at once."
    if line.cores_busy < WAITS_UNDER:
        remedy = "It mostly waits, so do it less often, or in a thread beside the work."
    return Wording("One line takes much of the time.", f"{evidence}.", remedy)
