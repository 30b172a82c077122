"""Collects a rehearsal's samples and counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from corewise.records.rehearsal import Sample
from corewise.worker.own_code import own_place

# A series this long has met the first, the second and the last epoch of any usual script.
MOST_IN_A_SERIES = 100
# Some megabytes. A script that prints ever new words would otherwise have no limit.
MOST_SAMPLES = 10_000


class Record:
    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.lengths: Counter[tuple[str, str]] = Counter()
        self.counts: Counter[str] = Counter()
        self.files: set[str] = set()

    def has_room(self, kind: str, name: str) -> bool:
        return self.lengths[kind, name] < MOST_IN_A_SERIES and len(self.samples) < MOST_SAMPLES

    def add(
        self,
        kind: str,
        name: str,
        numbers: Sequence[float],
        shape: Sequence[int] = (),
        resolution: float = 0.0,
    ) -> None:
        if self.has_room(kind, name):
            self.lengths[kind, name] += 1
            self.samples.append(Sample(kind, name, own_place(), [*numbers], [*shape], resolution))
