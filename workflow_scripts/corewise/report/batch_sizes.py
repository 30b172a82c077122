"""What other batch sizes would give in inference: throughput against latency."""

from dataclasses import asdict, dataclass
from typing import Any

from corewise.analyse.study import Outcome, Study
from corewise.changes.batch_size import SETTING as BATCH_SIZE
from corewise.config.cells import with_settings
from corewise.records.cells import Cell
from corewise.report import words


@dataclass(frozen=True, order=True)
class BatchPoint:
    batch_size: int
    items_per_s: float
    latency_s: float


@dataclass(frozen=True)
class BatchCurve:
    points: list[BatchPoint]
    today: int
    method: str

    @classmethod
    def of(cls, study: Study) -> "BatchCurve | None":
        found = _of_cells(study) or _of_stacked_inputs(study)
        return found if found and len(found.points) > 1 else None

    def name(self, point: BatchPoint) -> str:
        return (
            f"{point.batch_size} (yours)"
            if point.batch_size == self.today
            else str(point.batch_size)
        )

    @property
    def sentence(self) -> str:
        figures = "; ".join(
            f"{self.name(one)}: {words.rate(one.items_per_s)}/s, {words.duration(one.latency_s)}"
            for one in self.points
        )
        return f"Throughput and latency by batch size, {self.method}. {figures}."

    def to_json(self) -> list[dict[str, Any]]:
        return list(map(asdict, self.points))


def _at_todays_size(cell: Cell) -> Cell:
    return with_settings(cell, **{BATCH_SIZE.name: BATCH_SIZE.default})


def _of_cells(study: Study) -> BatchCurve | None:
    """Those that differ from the fastest of them in the batch size alone."""
    ran = [outcome for outcome in study.cells if outcome.ok]
    resized = [outcome for outcome in ran if BATCH_SIZE.name in outcome.cell.settings]
    if not resized:
        return None
    fastest = max(resized, key=lambda outcome: outcome.ratio.value)
    way, serial = _at_todays_size(fastest.cell), fastest.baseline
    today = study.work.profile.batch_size

    def point(outcome: Outcome) -> BatchPoint:
        """By its ratios, since the machine's speed drifts from one cell to the next."""
        return BatchPoint(
            outcome.cell.settings.get(BATCH_SIZE.name, today),
            serial.rate.value * outcome.ratio.value,
            serial.latency_p50_s / outcome.latency_ratio.value,
        )

    points = [point(outcome) for outcome in ran if _at_todays_size(outcome.cell) == way]
    return BatchCurve(sorted(points), today, f"with {words.describe(way, study.target)}")


def _of_stacked_inputs(study: Study) -> BatchCurve | None:
    model = next((one for one in study.time_use.sightings.models if one.batch_times_s), None)
    if model is None:
        return None
    times_s = {int(size): seconds for size, seconds in model.batch_times_s.items()}
    points = [BatchPoint(size, size / seconds, seconds) for size, seconds in times_s.items()]
    method = f"of {model.name} alone, in torch, on one of its batches repeated or cut"
    return BatchCurve(sorted(points), next(iter(times_s)), method)
