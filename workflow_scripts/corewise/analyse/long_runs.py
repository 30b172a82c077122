"""What a side shows when it runs for some seconds with no rest."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from corewise.records.rounds import SideRecord, Turn
from corewise.records.steps import Cycle
from corewise.steps import cycles

# A smaller change of pace moves a gain by less than its interval's usual width.
DRIFT_FROM = 1.4
# A shared core's own speed swings by a factor of two, and work that computes swings with it.
MACHINE_SWING = 2.2
# Work that keeps less of a core busy than this also waits for something.
COMPUTES_FROM = 0.75
SAME_LOAD = 1.25
# The early part and the late part are each this share of the time, and need four turns or so.
PART = 0.25
LEAST_TURNS = 16


@dataclass(frozen=True)
class Speed:
    steps_per_s: float
    cores_busy: float

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "Speed":
        wall_s = sum(turn.wall_s for turn in turns)
        return cls(sum(t.steps for t in turns) / wall_s, sum(t.cpu_s for t in turns) / wall_s)

    def change_to(self, other: "Speed") -> float | None:
        """The other's pace over this one's; None if it is near 1, or the machine's doing."""
        change = other.steps_per_s / self.steps_per_s
        least, most = sorted((self.cores_busy, other.cores_busy))
        only_computes = least >= COMPUTES_FROM and most <= SAME_LOAD * least
        bar = MACHINE_SWING if only_computes else DRIFT_FROM
        return change if max(change, 1 / change) >= bar else None


@dataclass(frozen=True)
class Drift:
    change: float
    """The late pace over the early one."""
    early_until: int
    late_from: int
    """Both are counts of steps."""


@dataclass(frozen=True)
class LongRun:
    side: SideRecord

    @property
    def cycle(self) -> Cycle | None:
        return cycles.find_cycle(self._stretches)

    @property
    def speed(self) -> Speed:
        """Between its pauses."""
        return Speed.of([turn for _, turn in self._unpaused])

    @property
    def drift(self) -> Drift | None:
        turns = self._unpaused
        if len(turns) < LEAST_TURNS:
            return None
        ends_s = list(itertools.accumulate(turn.wall_s for _, turn in turns))
        early = [one for one, at in zip(turns, ends_s, strict=True) if at <= PART * ends_s[-1]]
        late = [one for one, at in zip(turns, ends_s, strict=True) if at > (1 - PART) * ends_s[-1]]
        (early_until, _), (late_from, _) = (early or turns)[-1 if early else 0], late[0]
        change = self._speed(0, early_until).change_to(self._speed(late_from, self.steps))
        return Drift(change, early_until, late_from) if change else None

    @property
    def steps(self) -> int:
        return sum(turn.steps for turn in self.side.turns)

    def change_over(self, drift: Drift, until: int) -> float | None:
        """Its change of pace over the steps of another's drift, if it got that far."""
        if not any(drift.late_from <= done <= until for done, _ in self._unpaused):
            return None
        early, late = self._speed(0, drift.early_until), self._speed(drift.late_from, until)
        return late.steps_per_s / early.steps_per_s

    @property
    def _stretches(self) -> list[cycles.Stretch]:
        return cycles.of_turns(self.side.turns)

    @property
    def _unpaused(self) -> list[tuple[int, Turn]]:
        """Each turn with the steps that were done before it."""
        turns, paused = self.side.turns, cycles.pauses(self._stretches)
        done = itertools.accumulate((turn.steps for turn in turns), initial=0)
        return [one for at, one in enumerate(zip(done, turns, strict=False)) if at not in paused]

    def _speed(self, first: int, last: int) -> Speed:
        turns = self._unpaused
        return Speed.of([turn for done, turn in turns if first <= done <= last] or [turns[0][1]])
