"""Watches an unmodified script from inside: its optimizer steps, data waits and torch's threads.

This folder goes first on a command's PYTHONPATH, so Python imports this file as it starts. It then
runs the sitecustomize that it hid. Events go to the file in $COREWISE_EVENTS, a JSON line each.
"""

from __future__ import annotations

import atexit
import importlib.machinery
import importlib.util
import json
import os
import sys
import time
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
# Reading them takes a few milliseconds.
FACTS_EVERY_S = 5.0
STOP_POLL_S = 0.005


def load(name: str) -> Any:
    """A file from the folder above, which is not on the script's path and must not be."""
    path = os.path.join(os.path.dirname(HERE), f"{name}.py")
    spec: Any = importlib.util.spec_from_file_location(f"corewise_{name}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Reporter:
    def __init__(self, path: str) -> None:
        self.path = path
        self.stop_request = os.path.join(os.path.dirname(path), "stop")
        self.data_wait_s = 0.0
        self.facts_due = 0.0
        self.cpus_at_start = self.cpus_after_import = len(os.sched_getaffinity(0))
        self.pid = os.getpid()
        self.native, self.fetches = load("native"), load("fetches")
        self.has_stepped = False

    def write(self, event: dict[str, Any]) -> None:
        # Opened afresh each time: scripts and their children close and reuse descriptors.
        try:
            with open(self.path, "a") as events:
                events.write(json.dumps({"pid": os.getpid(), **event}) + "\n")
        except OSError:
            pass  # the run is over, or the disk is full; neither is the script's concern

    def facts(self) -> None:
        if os.getpid() != self.pid:
            return  # a forked loader worker, whose one thread says nothing about the script
        self.facts_due = time.monotonic() + FACTS_EVERY_S
        facts = {
            **self.native.describe_process(),
            "cpus_at_start": self.cpus_at_start,
            "cpus_after_import": self.cpus_after_import,
            "overrides": [],
        }
        self.write({"facts": facts, "at": time.monotonic(), "data_wait_s": self.data_wait_s})

    def on_step(self, optimizer: Any, *_: Any) -> None:
        if not self.has_stepped:
            self.has_stepped = True
            self.fetches.let_stamps_pass()
        now = time.monotonic()
        self.write({"step": id(optimizer), "at": now, "data_wait_s": self.data_wait_s})
        if now > self.facts_due:
            self.facts()
        if os.path.exists(self.stop_request):
            self.await_stop()

    def await_stop(self) -> None:
        """Stay at this step's end until `measure.stopping` has sent its SIGTERM."""
        import signal

        def leave(*_: Any) -> None:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            raise SystemExit(128 + signal.SIGTERM)  # so files are flushed, and `finally` runs

        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            try:  # noqa: SIM105 - contextlib is not worth its import here
                signal.signal(signal.SIGTERM, leave)
            except ValueError:
                pass  # it trains in a thread of its own
        open(os.path.join(os.path.dirname(self.path), "at-step-end"), "w").close()
        while os.path.exists(self.stop_request):
            time.sleep(STOP_POLL_S)

    def on_torch(self, torch: Any) -> None:
        self.cpus_after_import = len(os.sched_getaffinity(0))
        try:
            sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(self.on_step)
            iterator = torch.utils.data.dataloader._BaseDataLoaderIter
        except (KeyError, AttributeError) as error:
            print(f"corewise cannot count steps in this torch: {error}", file=sys.stderr)
            return
        plain_next = iterator.__next__

        def timed_next(loader: Any) -> Any:
            asked = time.monotonic()
            try:
                return plain_next(loader)
            finally:
                self.data_wait_s += time.monotonic() - asked
                if asked > self.facts_due:
                    self.facts()

        iterator.__next__ = timed_next


def run_hidden_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if "COREWISE_EVENTS" in os.environ:
    _reporter = Reporter(os.environ["COREWISE_EVENTS"])
    _after_import = load("imports").after_import
    _after_import("torch", _reporter.on_torch)
    _after_import("http.client", _reporter.fetches.note_them)
    _reporter.facts()
    _reporter.facts_due = 0.0
    atexit.register(_reporter.facts)
run_hidden_sitecustomize()
