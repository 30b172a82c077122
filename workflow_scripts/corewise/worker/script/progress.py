"""Watches what a script shows of its progress: tqdm's bars, and the lines that it prints."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from corewise.worker.own_code import own_place
from corewise.worker.script.lines import Splitter, Tally, is_of_sort
from corewise.worker.script.tracker import Tracker, is_loader_worker

# A counter stands well before this, and the events' file stays small.
REPORTED_WIDTH = 500


def watch_bars(tracker: Tracker, module: Any) -> None:
    """A bar is known by the line that drives it. It counts even if it is not drawn."""
    plain_iter, plain_update = module.tqdm.__iter__, module.tqdm.update

    def advance(bar: Any, by: float) -> None:
        if getattr(bar, "unit", "it") in ("B", "iB"):  # a download
            return
        if "_corewise_key" not in vars(bar):
            bar._corewise_key = own_place()
        about = {"total": getattr(bar, "total", None)}
        tracker.step("bar", bar._corewise_key, int(by), about.copy)

    def counted_iter(bar: Any) -> Iterator[Any]:
        bar._corewise_iterates = True  # and then it calls `update` itself
        for item in plain_iter(bar):
            yield item
            advance(bar, 1)

    def counted_update(bar: Any, n: float = 1) -> Any:
        drawn = plain_update(bar, n)
        if "_corewise_iterates" not in vars(bar):
            advance(bar, n)
        return drawn

    module.tqdm.__iter__, module.tqdm.update = counted_iter, counted_update


def report_lines(tracker: Tracker) -> None:
    """For a survey, which has yet to choose among them."""

    def report(line: str) -> None:
        tracker.reporter.write(line=line[:REPORTED_WIDTH], at=time.monotonic())
        tracker.facts_if_due()
        if tracker.inspector:
            tracker.inspector.on_line(line)

    _on_lines(report)


def count_lines(tracker: Tracker, kind: str, key: str, counter: int | None) -> None:
    tally = Tally(counter)

    def count(line: str) -> None:
        if is_of_sort(line, kind, key):
            tracker.step(kind, key, tally.advance(line))

    _on_lines(count)


def _on_lines(action: Callable[[str], None]) -> None:
    def watch(stream: Any) -> None:
        plain_write, splitter = stream.write, Splitter()

        def write(text: str) -> Any:
            written = plain_write(text)
            for line in () if is_loader_worker() else splitter.feed(text):
                action(line)
            return written

        stream.write = write

    for stream in filter(None, (sys.stdout, sys.stderr)):
        watch(stream)
