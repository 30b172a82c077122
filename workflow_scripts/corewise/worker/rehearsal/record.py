"""Collects a rehearsal's samples and counts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from corewise.records.rehearsal import Sample
from corewise.worker.own_code import own_place

# A series this long has met the first, the second and the last epoch of any usual script.
MOST_IN_A_SERIES = 100
# Some megabytes. A script that prints ever new words would otherwise have no limit.
MOST_SAMPLES = 10_000


class Record:
    def __init__(self, is_on: bool, options: Sequence[str]) -> None:
        self.is_on = is_on
        names = "|".join(re.sub(r"[\W_]", "[-_ ]", name) for name in options)
        self.echoes = re.compile(rf"(?i)\b({names})['\"]?\s*[:=]\s*[^\s,]*" if names else "(?!)")
        """Where a line gives the value of one of those options."""
        self.samples: list[Sample] = []
        self.lengths: Counter[tuple[str, str]] = Counter()
        self.counts: Counter[str] = Counter()
        self.files: dict[str, str] = {}
        """By its plain name, the path of the last one written; empty if it need not be read."""
        self.models: list[str] = []
        self.draws: set[str] = set()
        self.precision = 0.0
        self.threads = self.repeated_calls = 0

    def has_room(self, kind: str, name: str) -> bool:
        is_full = self.lengths[kind, name] >= MOST_IN_A_SERIES or len(self.samples) >= MOST_SAMPLES
        return self.is_on and not is_full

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
