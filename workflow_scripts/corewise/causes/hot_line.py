"""One line takes much of the time, for no reason that we know."""

from collections import defaultdict
from dataclasses import dataclass, replace

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import Evidence, Suspicion, Wording, waste
from corewise.profile.stacks import Stack
from corewise.profile.time_use import NEEDED_SHARE, HotLine, Moment, Part, TimeUse

# Below this it is one of several, and the list of hot lines says as much.
LEAST_SHARE = 0.25
# In cores: a line that computes keeps one busy.
WAITS_UNDER = 0.5


@dataclass(frozen=True)
class Hot(Evidence):
    line: HotLine
    share: float
    """With the rest of its function."""
    callee: str
    """The library that it calls for most of that, if any."""

    def wording(self) -> Wording:
        line = self.line
        evidence = f"It takes {line.share:.0%}, with {line.cores_busy:.1f} cores busy"
        if self.share > line.share:
            evidence += f", and all of `{line.frame.function}` takes {self.share:.0%}"
        if self.callee:
            evidence += f", mostly in {self.callee}"
        remedy = "Do it less often, keep its result, or give torch or NumPy many items at once."
        if line.cores_busy < WAITS_UNDER:
            remedy = "It mostly waits, so do it less often, or in a thread beside the work."
        return Wording("One line takes much of the time.", f"{evidence}.", remedy)


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    is_maths = (time.needed_share or 0) >= NEEDED_SHARE
    part = time.whole.where(lambda stack: _is_own_doing(stack, is_maths))
    hottest = _hottest(part, time)
    if hottest.share < LEAST_SHARE:
        return None
    top = hottest.lines[0]
    evidence = Hot(top, hottest.share, hottest.main_library)
    if time.has_model:
        found = waste(evidence, hottest.share, top.frame)
        return found and replace(found, is_last_resort=True)
    # With no model, the hottest line may be just what the program is for.
    if is_maths or (facts.fills_cores and (not facts.has_pools or facts.useful)):
        return None
    return Suspicion(evidence, 0.0, place=top.frame, is_last_resort=True, is_timed=True)


def _hottest(part: Part, time: TimeUse) -> Part:
    """A helper of the model's is taken whole, since its time may be spread over its lines."""
    running = {(frame.file, frame.function) for m in time.in_model.moments for frame in m.stack.own}
    groups: dict[object, list[Moment]] = defaultdict(list)
    for moment in part.moments:
        if line := moment.stack.line:
            function = line.file, line.function
            is_helper = time.has_model and function not in running and "<" not in line.function
            groups[function if is_helper else line.key].append(moment)
    return max(map(Part, groups.values()), key=lambda one: one.share, default=Part())


def _is_own_doing(stack: Stack, is_maths: bool) -> bool:
    """And not a call of layers, of autograd, of the optimizer or of the loader."""
    below = Stack(stack.below_own)
    if below.phase != "other":
        return False
    return not (is_maths and stack.phase == "forward")
