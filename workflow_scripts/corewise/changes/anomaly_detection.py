"""Autograd's anomaly detection, which records a traceback for every operation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corewise.changes.base import Loaded, Setting, Situation, Start
from corewise.records.edits import Edit, FirstOf, Recall, SetKeywords
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import Sites

# Both of torch's ways to turn it on end in this call.
SWITCH = "set_anomaly_enabled"


class AnomalyDetection(Setting):
    about = "With false, the code's calls that turn on anomaly detection do nothing."
    values = "flag"
    default = True
    rank = 3
    relieves = ("anomaly_detection",)

    def __init__(self) -> None:
        self.was_asked_for = False

    def watch_torch(self, value: bool) -> None:
        switch = getattr(self.torch(), SWITCH)

        def noting(mode: bool, *rest: Any) -> None:
            self.was_asked_for |= bool(mode)
            switch(mode, *rest)

        setattr(self.torch(), SWITCH, noting)

    def holds(self, value: bool, loaded: Loaded) -> bool:
        is_on = self.torch().is_anomaly_enabled()
        if not self.was_asked_for:
            raise SkipError("it never turns anomaly detection on")
        return not is_on

    def trials(self, situation: Situation) -> Sequence[bool]:
        sites = situation.profile.sites
        is_on = SWITCH in sites.calls if sites else self.name in situation.causes
        return [False] if is_on else []

    def phrase(self, value: bool) -> str:
        return "no anomaly detection"

    def lines(self, value: bool, shape: str | None) -> Lines:
        line = f"torch.{SWITCH} = lambda *_: None  # or take out what turns on anomaly detection"
        return Lines(before_build=(line,))

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return [
            FirstOf(
                (
                    Recall(site, "set_detect_anomaly", "False"),
                    Recall(site, "detect_anomaly", "False", new_name="set_detect_anomaly"),
                    SetKeywords(None, "Trainer", {"detect_anomaly": "False"}),  # Lightning's
                )
            )
            for site in sites.calls.get(SWITCH, ())
        ]


SETTING = AnomalyDetection()
