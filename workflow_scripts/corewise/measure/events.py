"""Finds a command's steps: in its output, or in what the start-up hook reported."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from corewise.measure.log import ANSI
from corewise.records.rounds import ReadBack

MAX_LINE_BYTES = 8192


class ProgressLines:
    """Notes the time of each line that matches. A progress bar's redraw counts as a line."""

    def __init__(self, pattern: str) -> None:
        self.pattern = re.compile(pattern)
        self.unfinished = b""
        self.times: list[float] = []

    def feed(self, chunk: bytes, now: float) -> None:
        *lines, rest = re.split(rb"[\r\n]+", self.unfinished + chunk)
        self.unfinished = rest[:MAX_LINE_BYTES]
        for line in filter(None, lines):
            if self.pattern.search(ANSI.sub("", line[:MAX_LINE_BYTES].decode(errors="replace"))):
                self.times.append(now)


@dataclass(frozen=True)
class Events:
    step_times: list[float]
    read_back: ReadBack
    data_wait_share: float | None

    @classmethod
    def parse(cls, text: str, since: float) -> "Events":
        """Steps are those of the busiest optimizer: a GAN's second, or another rank's, echo it."""
        optimizers: dict[tuple[int, int], list[float]] = defaultdict(list)
        processes: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for line in text.splitlines():
            try:
                event = json.loads(line)
            except ValueError:
                continue  # cut short when the command was stopped
            processes[event["pid"]].append(event)
            if "step" in event:
                optimizers[event["pid"], event["step"]].append(event["at"])
        steps = max(optimizers.values(), key=len, default=[])
        main = max(processes.values(), key=_importance, default=[])
        facts = [event["facts"] for event in main if "facts" in event]
        timed = [event for event in main if event["at"] >= since]
        share = None
        if len(timed) > 1 and timed[-1]["data_wait_s"] and timed[-1]["at"] > timed[0]["at"]:
            waited_s = timed[-1]["data_wait_s"] - timed[0]["data_wait_s"]
            share = waited_s / (timed[-1]["at"] - timed[0]["at"])
        return cls(steps, ReadBack(**facts[-1]) if facts else ReadBack(), share)


def _importance(events: list[dict[str, Any]]) -> tuple[bool, bool, float]:
    """The process that does the work, not a launcher or a helper."""
    return (
        any("step" in event for event in events),
        any(event.get("facts", {}).get("torch_version") for event in events),
        events[-1]["at"] - events[0]["at"],
    )
