"""What a round asks of a started program. `stepped_run` and `whole_run` are the two kinds."""

import random
from collections.abc import Sequence
from typing import Protocol, Self

from corewise.changes import each_of
from corewise.measure.outputs import FirstResults
from corewise.measure.process import Process
from corewise.measure.program import Program
from corewise.records.errors import EndedError
from corewise.records.rounds import SideRecord, Turn

LATENCIES_PER_ROUND = 200


class Run(Protocol):
    held: Sequence[Process]
    """Its processes, if they live through all its turns. Without any, each turn is a new start."""
    turns: list[Turn]
    core: int | None
    """Where its last turn ended and its next will start. None unless it has just one worker."""

    @property
    def least_turn_s(self) -> float: ...

    @property
    def first_results(self) -> FirstResults: ...

    def warm_up(self) -> None:
        """Once all runs of the round have started, and while the others rest."""

    def advance(self, number: int, turn_s: float) -> Turn: ...

    def finish(self, is_sampled: bool) -> SideRecord: ...

    def beside(self, other: Self, record: SideRecord) -> SideRecord:
        """Its record, cut to the steps that the other run took as well."""

    def close(self) -> None:
        """Leaves no process. It may be called twice."""


def checked(program: Program, record: SideRecord) -> SideRecord:
    """Raises `SkipError` if the run has shown that a setting could not work in it."""
    for setting, value in each_of(program.layout.settings):
        setting.check_run(value, record.read_back, record.counters.libraries)
    return record


def stored_latencies(latencies_s: Sequence[float]) -> list[float]:
    kept = random.Random(0).sample(latencies_s, min(len(latencies_s), LATENCIES_PER_ROUND))
    return [float(f"{seconds:.4g}") for seconds in kept]


def ended_early(program: Program, count: int) -> EndedError:
    steps = program.work.profile.steps
    reason = (
        f"it ended after {count} steps, where its first run took {steps and steps.seen} or more"
    )
    if not program.work.private:
        reason += "; if it resumes from a checkpoint, set `writes: private` or send that elsewhere"
    return EndedError(reason, program.side)
