"""Findings in words, with what their probes showed."""

from dataclasses import dataclass
from typing import Any

from corewise.analyse.suspicion import ceiling_of
from corewise.causes import FALLBACKS
from corewise.diagnose.diagnosis import Finding
from corewise.records.inspection import Frame, file_and_line
from corewise.report import words

# A share is good to a few percent, which makes a larger ceiling's decimals noise.
ROUND_FROM = 5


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
    place: Frame | None
    ceiling: float | None
    is_timed: bool
    tested_gain: float | None = None

    @property
    def is_suspected(self) -> bool:
        """It is a fault that only the counters suggest."""
        return not (self.confirmed or self.is_timed) and self.cause not in FALLBACKS

    @property
    def tag(self) -> str:
        """How we know."""
        if self.cause in FALLBACKS:
            return ""
        if self.confirmed:
            return "confirmed by a test"
        return "timed as it ran" if self.is_timed else "likely, but not tested"

    @property
    def prospect(self) -> str:
        """Empty where the test's own figure says as much."""
        if self.ceiling is None or self.ceiling <= (self.tested_gain or 0):
            return ""
        if self.ceiling >= ceiling_of(1.0):
            return "Removing that could make it many times as fast."
        digits = 0 if self.ceiling >= ROUND_FROM else 1
        ceiling = f"{self.ceiling:.{digits}f}×"
        return f"Removing that could make it up to about {ceiling} as fast."

    def opening(self, lead: str) -> str:
        return f"Likely {lead.lower()}" if self.is_suspected else lead

    @property
    def marked_headline(self) -> str:
        return f"Likely: {self.headline}" if self.is_suspected else self.headline

    def to_json(self) -> dict[str, Any]:
        return {
            "cause": self.cause,
            "evidence": self.evidence,
            "confirmed": self.confirmed,
            "remedy": self.remedy,
            **file_and_line(self.place),
            "ceiling": self.ceiling,
        }


def in_words(finding: Finding) -> Cause:
    headline, evidence, remedy, template = finding.suspicion.evidence.wording()
    test = ""
    if probe := finding.probe:
        change = words.describe(probe.cell)
        shown = template.format(change=change, ratio=probe.ratio, busy=probe.own.cores_busy)
        test = f"{'Confirmed' if finding.confirmed else 'Not confirmed'} by a test: {shown}."
    seen = finding.suspicion.place, finding.ceiling, finding.suspicion.is_timed
    gain = probe.ratio.value if probe else None
    return Cause(finding.cause, headline, evidence, remedy, finding.confirmed, test, *seen, gain)
