"""It validates about as much as it trains."""

import re
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    in_whole_job,
    waste,
)
from corewise.records.inspection import Frame
from corewise.records.rehearsal import EVALUATION

# Validation is no waste as such, so it must take more than other causes.
LEAST_SHARE = 0.35
LIBRARY_LOOPS = ("evaluation_loop", "_evaluation_step", "validation_step", "prediction_step")
NAMED_SO = re.compile(r"(?i)eval|valid|(?<![a-z])(val|test|dev|acc)(?![a-z])|accuracy|metric")


@dataclass(frozen=True)
class Validating(Evidence):
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It spends much of its time on validation.",
            f"That takes {self.share:.0%} of the time.",
            "Validate less often, or on a part of the data.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    share, line = facts.job.share(EVALUATION)
    is_later = share >= LEAST_SHARE
    return _in_first_steps(facts) or (
        in_whole_job(Validating(share), share, line) if is_later else None
    )


def _in_first_steps(facts: Facts) -> Suspicion | None:
    time = facts.time
    if not (time.sightings.has_backward or time.whole.phase("backward").moments):
        return None
    models = time.sightings.models
    training = [one for one in models if one.keeps_graph and not one.is_in_eval]
    shared = {frame.key for one in training for frame in one.callers}
    # A teacher, or a policy that plays, is called without gradients too.
    lines = [
        next((frame for frame in one.callers if frame.key not in shared), None)
        for one in models
        if one not in training and any(map(_is_named_so, one.callers))
    ]
    keys = {line.key: line for line in lines if line}
    part = time.recurring(
        lambda stack: stack.calls(*LIBRARY_LOOPS) or any(one.key in keys for one in stack.own)
    )
    if part.share < LEAST_SHARE or part.phase("backward").moments:
        return None
    place = next(iter(keys.values()), None) or time.line_or_option(part.line, "validation")
    return waste(Validating(part.share), part.share, place, part)


def _is_named_so(frame: Frame) -> bool:
    return bool(NAMED_SO.search(f"{frame.function} {frame.text}"))
