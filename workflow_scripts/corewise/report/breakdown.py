"""Where the time goes, as people are shown it: phases, hot lines, operators and torch's hints."""

from dataclasses import dataclass, replace
from typing import Any

from corewise.analyse.study import Study
from corewise.profile.time_use import HotLine, TimeUse
from corewise.records.inspection import Operator, file_and_line
from corewise.report.job import JobMap

# Less than this is a handful of samples.
LEAST_SHARE = 0.01
MOST_LINES = 10
MOST_OPERATORS = 8
SIGNALLED = "so its stacks come from Python itself, which may charge a line's time to the next"


@dataclass(frozen=True)
class Breakdown:
    phases: dict[str, float] | None
    lines: list[HotLine]
    operators: list[Operator]
    notes: list[str]
    """torch's warnings, and what could not be seen."""
    job: JobMap | None = None

    @classmethod
    def of(cls, time: TimeUse, more_notes: tuple[str, ...] = ()) -> "Breakdown":
        operators = [one for one in time.inspection.operators if one.share >= LEAST_SHARE]
        hints = [
            f"torch warns{f' at {hint.place}' if hint.place else ''}: {hint.text}"
            for hint in time.sightings.hints
        ]
        return cls(
            time.phases,
            [line for line in time.lines if line.share >= LEAST_SHARE][:MOST_LINES],
            operators[:MOST_OPERATORS],
            [*hints, *_about_stacks(time), *more_notes],
        )

    @classmethod
    def of_study(cls, study: Study) -> "Breakdown":
        failure = study.inspection.failure if study.inspection and study.default else None
        notes = (f"Its inspection did not run: {failure.reason}",) if failure else ()
        return replace(cls.of(study.time_use, notes), job=JobMap.of(study))

    @property
    def is_empty(self) -> bool:
        return not (self.phases or self.lines or self.operators or self.notes or self.job)

    def to_json(self) -> dict[str, Any]:
        return {
            "job": self.job and self.job.to_json(),
            "phases": self.phases,
            "hot_lines": [
                {
                    **file_and_line(one.frame),
                    "text": one.frame.text,
                    "share": one.share,
                    "cores_busy": one.cores_busy,
                }
                for one in self.lines
            ],
            "operators": [
                {name: getattr(one, name) for name in ("name", "shapes", "dtype", "share")}
                for one in self.operators
            ],
        }


def _about_stacks(time: TimeUse) -> list[str]:
    refusal = time.inspection.refusal
    if not refusal:
        return []
    if time.whole.moments:
        return [f"Here {refusal}, {SIGNALLED}."]
    return [f"There are no hot lines, since {refusal}."]
