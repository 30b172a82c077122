"""What the words for a kind of evidence are. The files beside this one register them."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from corewise.analyse.suspicion import Evidence

COUNTERS = {
    "queued": "the wait for a CPU",
    "faults_per_s": "page faults",
    "throttled": "throttling",
    "foreign": "other programs' use of the CPUs",
    "gil_waiters": "who waits for the GIL",
}


SPEED_TEST = "with {change} it ran {ratio} as fast as today"


SLEEP_TEST = "with idle threads put to sleep, {busy:.2f} cores were busy, at {ratio} the speed"


class Wording(NamedTuple):
    headline: str
    """For someone who has never heard of OpenMP."""
    evidence: str
    remedy: str
    test: str = SPEED_TEST


def either(counters: Sequence[str]) -> str:
    return " or ".join(COUNTERS[name] for name in counters)


@functools.singledispatch
def wording(seen: Evidence) -> Wording:
    raise NotImplementedError(f"{type(seen).__name__} has no wording in report/causes/")
