"""What a cause's rule returns: figures, and no words. `report.causes` has those."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from corewise.analyse.probes import if_faster
from corewise.analyse.study import Outcome
from corewise.records.cells import Cell

# True confirms, False refutes, and None is "cannot tell".
Judge = Callable[[Outcome], bool | None]


class Evidence:
    """Each cause has frozen dataclasses of this kind, with the figures that show it."""


class CodePlace(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class Suspicion:
    evidence: Evidence
    lost: float
    """The share of the cores, or of the time, that goes to it."""
    head_start: float = 0.0
    """Added to the weight, so that a root cause stands above the symptoms that it brings."""
    scale: float = 1.0
    """What removing it tends to gain, for each part that is lost."""
    place: CodePlace | None = None
    """In the user's code. Counters alone give none."""
    probe: Cell | None = None
    """Today's run without this cause."""
    judge: Judge = if_faster
    explains: tuple[str, ...] = ()
    """The causes that would only be its symptoms, and are dropped."""
    seen_directly: bool = False
    """The counters prove that it happens; a probe only shows whether removing it helps."""
    may_be_harmless: bool = False
    """It is only a footnote if removing it gains little."""

    @property
    def weight(self) -> float:
        return self.head_start + self.scale * self.lost
