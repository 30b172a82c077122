"""Sets up a process's observers, and examines some of its steps closely when it is asked to."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from corewise.worker.imports import after_import
from corewise.worker.observers import arithmetic, operators, own_stacks
from corewise.worker.observers.chores import Chores
from corewise.worker.observers.data import Feeds, note_image_sizes
from corewise.worker.observers.dataflow import Dataflow
from corewise.worker.observers.experiments import try_other_ways
from corewise.worker.observers.line_clock import LineClock
from corewise.worker.observers.modules import CallSite, Modules
from corewise.worker.observers.notebook import Line, Notebook, as_json, here
from corewise.worker.observers.optimizers import Optimizers
from corewise.worker.own_code import own_files
from corewise.worker.script.lines import is_of_sort

PR_SET_PTRACER = 0x59616D61
ABOUT_SPEED = re.compile(r"(?i)\bslow|perform(ance|ant)|efficien|faster|speed|bottleneck")
MOST_HINTS = 5
# The file in which the supervisor asks a script for the arguments of `examine`.
REQUEST = "examine"


class Inspector:
    def __init__(self, folder: str, supervisor: int) -> None:
        self.notebook, self.supervisor = Notebook(folder), supervisor
        self.hints: dict[str, Line] = {}
        self.imported, self.imported_at = 0, time.monotonic()
        self.files: list[str] = []
        self.files_at = 0.0
        self.torch: Any = None
        self.examination: Iterator[None] | None = None
        self.source: list[str] = []
        self.is_examining = False
        self.notebook.chapters.update(
            hints=lambda: [{"text": t, "place": as_json(at)} for t, at in self.hints.items()],
            imported_at=lambda: self.imported_at,
            files=self._own_files,
        )
        self.chores = Chores(self.notebook)
        note_image_sizes(self.notebook)
        self._let_supervisor_read()
        os.register_at_fork(after_in_child=self._let_supervisor_read)
        own_stacks.answer_signals(folder)
        self._watch_warnings()
        after_import("torch", self._on_torch)
        sys.addaudithook(self._audit)

    def on_step(self, kind: str, key: str) -> None:
        """For a script, at the end of each step of any kind."""
        self._advance(lambda: self.source == [kind, key])

    def on_line(self, line: str) -> None:
        self._advance(lambda: is_of_sort(line, *self.source))

    def _advance(self, is_its_step: Callable[[], bool]) -> None:
        if self.is_examining:  # an experiment's call of the model
            return
        if self.examination is None:
            self.notebook.write_if_due()
            self._read_request()
        if self.examination and is_its_step():
            self.is_examining = True
            with contextlib.suppress(Exception):  # it must not reach the user's code
                next(self.examination, None)
            self.is_examining = False

    def examine(
        self, profiled_steps: int, replayed_steps: int, followed_steps: int = 0
    ) -> Iterator[None]:
        """Each yield waits for a step. They are counted, so that ranks stay in step."""
        if self.torch is not None:
            yield from self._profile(profiled_steps)
            sites = [site for site in self.modules.sites.values() if site.last_call]
            has_ranks = getattr(self.torch.distributed, "is_initialized", bool)()
            if sites and not has_ranks:  # who would wait for each other in a call
                self.modules.is_off = True
                heaviest = max(sites, key=lambda site: site.seconds)
                try_other_ways(self.torch, heaviest, self.optimizers.has_backward)
            with contextlib.suppress(Exception):  # it may be short of memory
                peak = arithmetic.peak(self.torch)
                self.notebook.chapters["peak"] = lambda: peak
            self.notebook.write()
            if followed_steps:
                yield from self._follow(followed_steps, sites)
            if replayed_steps:
                yield from self._replay(replayed_steps)
        self.notebook.write(is_examined=True)

    def _profile(self, steps: int) -> Iterator[None]:
        torch = self.torch
        self.modules.keeps_calls = True
        if torch.autograd._profiler_enabled():  # the script's own, and there can be only one
            yield from [None] * steps
            return
        with torch.autograd.profiler.profile(record_shapes=True) as profile, LineClock() as clock:
            began = time.monotonic()
            yield from [None] * steps
            wall_s = time.monotonic() - began
        with contextlib.suppress(AttributeError):  # before torch 2.4
            found = operators.summed(torch, profile.kineto_results.events(), wall_s, clock)
            self.notebook.chapters["operators"] = lambda: found
        self.notebook.write()

    def _follow(self, steps: int, sites: list[CallSite]) -> Iterator[None]:
        """A compiled model would be compiled anew, and TorchScript reads tensors unseen."""
        if "torch._inductor.compile_fx" in sys.modules:
            yield from [None] * steps
            return
        layers = (layer for site in sites for layer in site.last_call[0].modules())
        is_scripted = any(isinstance(one, self.torch.jit.ScriptModule) for one in layers)
        self.modules.is_off, dataflow = True, Dataflow(self.torch)
        yield from dataflow.follow(steps)
        found = dataflow.findings(sees_all_reads=not is_scripted)
        self.notebook.chapters["needless"] = lambda: found
        self.notebook.write()

    def _replay(self, steps: int) -> Iterator[None]:
        """In the first half, loader workers are still filling their queues."""
        self.feeds.is_replaying = True
        times_s = []
        for _ in range(steps):
            began = time.monotonic()
            yield
            times_s.append(time.monotonic() - began)
        self.feeds.is_replaying = False
        if self.feeds.replayed:
            step_s = statistics.median_low(times_s[steps // 2 :])
            self.notebook.chapters["replayed_step_s"] = lambda: step_s

    def _read_request(self) -> None:
        path = f"{self.notebook.folder}/{REQUEST}"
        if os.path.exists(path):
            with open(path) as file:
                asked = json.load(file)
            self.source = asked.pop("source")
            self.examination = self.examine(**asked)

    def _on_torch(self, torch: Any) -> None:
        with contextlib.suppress(KeyError, AttributeError):  # a torch that we do not know
            self.modules = Modules(self.notebook, torch)
            self.optimizers = Optimizers(self.notebook, torch, self.modules)
            self.feeds = Feeds(self.notebook)
            self.torch = torch

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            with contextlib.suppress(Exception):  # or the user's `open` would raise it
                self.chores.on_open(*arguments)
        elif event == "import" and len(sys.modules) != self.imported:  # not one that keeps failing
            self.imported, self.imported_at = len(sys.modules), time.monotonic()
            self.notebook.write_if_due()

    def _own_files(self) -> list[str]:
        if self.files_at <= self.imported_at or not self.files:
            self.files_at, self.files = time.monotonic(), own_files(list(sys.modules.values()))
        return self.files

    def _let_supervisor_read(self) -> None:
        """Under Yama, as on Ubuntu, only ancestors may, and py-spy is the supervisor's child."""
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(self.supervisor), 0, 0, 0)

    def _watch_warnings(self) -> None:
        show = warnings.showwarning

        def note_and_show(
            message: Any, category: Any, filename: str, *rest: Any, **more: Any
        ) -> None:
            text = str(message).partition(" (Triggered internally")[0]
            is_torchs = "/torch/" in filename or text != str(message)
            if is_torchs and ABOUT_SPEED.search(text) and len(self.hints) < MOST_HINTS:
                self.hints.setdefault(text, here())
            show(message, category, filename, *rest, **more)

        warnings.showwarning = note_and_show
