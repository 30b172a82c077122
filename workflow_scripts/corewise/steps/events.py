"""Collects what one run of a command shows: its output, and what the hook reports."""

import codecs
import contextlib
import json
import re
from collections import defaultdict
from typing import Any

from corewise.processes.view import with_real_paths
from corewise.records.rounds import ReadBack
from corewise.steps.sources import OUTSIDE, LineSource, StepSource
from corewise.worker.script.lines import Splitter, opening

# Lines are sorted by this many of their first words. A file's name may be the second.
OPENINGS = (3, 1)
# A script that prints ever new words must not fill our memory.
MOST_SORTS_OF_LINE = 2000


class Events:
    def __init__(self, path: str, progress: str | None, keeps_lines: bool) -> None:
        self.path, self.offset = path, 0
        self.progress, self.keeps_lines = progress, keeps_lines
        self.decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.splitter = Splitter()
        self.hooked: dict[tuple[str, str, int], StepSource] = {}
        self.lines: dict[tuple[str, int], LineSource] = {}
        self.marks: list[tuple[str, float]] = []
        self.facts: dict[int, list[dict[str, Any]]] = defaultdict(list)
        self.waits: dict[int, list[tuple[float, float]]] = defaultdict(list)
        """By process, the seconds that it had waited for data at some moments."""
        self.news: dict[str, list[tuple[int, Any]]] = defaultdict(list)

    def feed(self, output: bytes, now: float) -> None:
        for line in self.splitter.feed(self.decoder.decode(output)) if self.keeps_lines else ():
            self._add_line(line, now, OUTSIDE)

    def read_new(self) -> None:
        with contextlib.suppress(FileNotFoundError), open(self.path, "rb") as file:
            file.seek(self.offset)
            whole, newline, _ = file.read().rpartition(b"\n")
            self.offset += len(whole + newline)
            for line in with_real_paths(whole).splitlines():
                with contextlib.suppress(ValueError):  # cut short, or mixed with another's
                    self._add(json.loads(line))

    def sources(self) -> list[StepSource]:
        found = [*self.hooked.values(), *(lines.as_source() for lines in self.lines.values())]
        return [source for source in found if source.times]

    def has_seen(self, mark: str) -> bool:
        return any(name == mark for name, _ in self.marks)

    def main_pid(self) -> int | None:
        """The process that does the work, not a launcher or a helper."""

        def importance(pid: int) -> tuple[bool, bool, float]:
            facts = self.facts[pid]
            has_steps = any(source.pid == pid for source in self.hooked.values())
            has_torch = facts[-1]["facts"]["torch_version"] is not None
            return has_steps, has_torch, facts[-1]["at"] - facts[0]["at"]

        return max(self.facts, key=importance, default=None)

    def last_facts(self, pid: int | None = None) -> dict[str, Any]:
        told = self.facts.get(pid or self.main_pid() or OUTSIDE)
        return told[-1] if told else {}

    def read_back(self, pid: int | None = None) -> ReadBack:
        return ReadBack(**self.last_facts(pid).get("facts", {}))

    def told(self, topic: str, pid: int | None = None) -> list[Any]:
        """What one process has said of it, or all of them; the latest last."""
        return [value for teller, value in self.news[topic] if pid in (None, teller)]

    def data_wait_share(self, since: float) -> float | None:
        waits = [(at, s) for at, s in self.waits[self.main_pid() or OUTSIDE] if at >= since]
        if len(waits) < 2 or waits[-1][0] <= waits[0][0]:
            return None
        (began, before_s), (ended, after_s) = waits[0], waits[-1]
        return min(1.0, max(0.0, after_s - before_s) / (ended - began))

    def files(self) -> set[str]:
        return {name for told in self.facts.values() for one in told for name in one["files"]}

    def pythons(self) -> set[str]:
        return {told[0]["python"] for told in self.facts.values() if told[0]["python"]}

    def _add(self, event: dict[str, Any]) -> None:
        pid = event["pid"]
        if event.get("data_wait_s") is not None:
            self.waits[pid].append((event["at"], event["data_wait_s"]))
        if "facts" in event:
            self.facts[pid].append(event)
        elif "told" in event:
            for topic, value in event["told"].items():
                self.news[topic].append((pid, value))
        elif "mark" in event:
            self.marks.append((event["mark"], event["at"]))
        elif "line" in event:
            self._add_line(event["line"], event["at"], pid)
        elif "step" in event:
            kind, key = event["step"]
            source = self.hooked.setdefault(
                (kind, key, pid), StepSource(kind, key, pid, first=event)
            )
            source.add(event["count"], event["at"])
            source.last = event

    def _add_line(self, line: str, at: float, pid: int) -> None:
        if self.progress:
            kind, keys = "progress", [self.progress] if re.search(self.progress, line) else []
        else:
            kind, keys = "line", [opening(line, words) for words in OPENINGS]
        for key in keys:
            if (key, pid) not in self.lines and len(self.lines) < MOST_SORTS_OF_LINE:
                self.lines[key, pid] = LineSource(kind, key, pid)
            if known := self.lines.get((key, pid)):
                known.lines.append((line, at))
