"""One line takes much of the time, for no reason that we know."""

from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.stacks import Stack
from corewise.analyse.suspicion import Evidence, Suspicion, waste
from corewise.analyse.time_use import NEEDED_SHARE

# Below this it is one of several, and the list of hot lines says as much.
LEAST_SHARE = 0.25
# Above a footnote, and below any cause that says more.
HEAD_START = 0.3


@dataclass(frozen=True)
class Hot(Evidence):
    share: float
    cores_busy: float
    callee: str
    """The library that it calls for most of that, if any."""


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    is_maths = (time.needed_share or 0) >= NEEDED_SHARE
    part = time.whole.where(lambda stack: _is_own_doing(stack, is_maths))
    if not part.lines or part.lines[0].share < LEAST_SHARE:
        return None
    top = part.lines[0]
    on_it = part.where(lambda stack: stack.line and stack.line.key == top.frame.key)
    evidence = Hot(top.share, top.cores_busy, on_it.main_library)
    if time.has_model:
        found = waste(evidence, top.share, top.frame)
        return found and replace(found, is_last_resort=True)
    # With no model, the hottest line may be just what the program is for.
    is_using_cores = facts.fills_cores and (is_maths or not facts.has_pools or facts.useful)
    return Suspicion(
        evidence,
        lost=0.0,
        head_start=0.0 if is_using_cores else HEAD_START,
        place=top.frame,
        is_last_resort=True,
        is_timed=True,
    )


def _is_own_doing(stack: Stack, is_maths: bool) -> bool:
    """And not a call of layers, of autograd, of the optimizer or of the loader."""
    below = Stack(stack.below_own)
    if below.phase != "other":
        return False
    return not (is_maths and stack.phase == "forward")
