"""Findings in words, with what their probes showed."""

from dataclasses import dataclass
from typing import Any

from corewise.analyse.causes import FALLBACKS
from corewise.analyse.diagnosis import Finding
from corewise.analyse.suspicion import CodePlace
from corewise.report import words
from corewise.report.causes import limits, no_fault, stalls, waste  # noqa: F401 - they register
from corewise.report.causes.base import wording


@dataclass(frozen=True)
class Cause:
    """A finding, in words."""

    cause: str
    headline: str
    evidence: str
    remedy: str
    confirmed: bool
    test: str
    """What its probe showed, if one ran."""
    place: CodePlace | None

    @property
    def is_suspected(self) -> bool:
        """It is a fault that only the counters suggest."""
        return not self.confirmed and self.cause not in FALLBACKS

    @property
    def marked_headline(self) -> str:
        return (
            f"{self.headline.rstrip('.')} (not confirmed)." if self.is_suspected else self.headline
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "cause": self.cause,
            "evidence": self.evidence,
            "confirmed": self.confirmed,
            "remedy": self.remedy,
            "file": self.place.file if self.place else None,
            "line": self.place.line if self.place else None,
        }


def in_words(finding: Finding) -> Cause:
    headline, evidence, remedy, template = wording(finding.suspicion.evidence)
    test = ""
    if probe := finding.probe:
        change = words.describe(probe.cell)
        shown = template.format(change=change, ratio=probe.ratio, busy=probe.own.cores_busy)
        test = f"{'Confirmed' if finding.confirmed else 'Not confirmed'} by a test: {shown}."
    place = finding.suspicion.place
    return Cause(finding.cause, headline, evidence, remedy, finding.confirmed, test, place)
