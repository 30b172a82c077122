"""It collects garbage at every step."""

import re
from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    waste,
)

COLLECTS = re.compile(r"\bgc\.collect\(")


@dataclass(frozen=True)
class Collections(Evidence):
    share: float
    is_asked_for: bool
    """If not, Python starts them by itself."""

    def wording(self) -> Wording:
        if self.is_asked_for:
            return Wording(
                "It calls the garbage collector again and again.",
                f"`gc.collect()` takes {self.share:.0%} of the time: it visits every Python "
                "object.",
                "Make that call only every hundredth step of this loop, and watch its memory. "
                "Keep the other calls: they may free large objects that refer to each other.",
            )
        return Wording(
            "Python's garbage collector keeps starting by itself.",
            f"It takes {self.share:.0%} of the time, as it does among many small objects.",
            "Call `gc.freeze()` once the data is loaded and `gc.set_threshold(100_000)`, or keep "
            "the data in arrays.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time = facts.time
    shares = {one.place: one.share for one in time.sightings.repeats if one.kind == "collect"}
    by_text = time.recurring(lambda stack: stack.runs(COLLECTS))
    asked = by_text.share or sum(shares.values())
    place = by_text.line or max(shares, key=shares.__getitem__, default=None)
    unasked = sum(one.share for one in time.sightings.repeats if one.kind == "auto_collect")
    if unasked > asked:
        return waste(Collections(unasked, is_asked_for=False), unasked, time.whole.line)
    part = time.whole.where(lambda stack: place and stack.line and stack.line.key == place.key)
    return waste(Collections(asked, is_asked_for=True), asked, place, part)
