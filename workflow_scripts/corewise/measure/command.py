"""The process of a command: a shell with the hook in each Python that it starts."""

import json
import os
import shlex
import signal
import sys
import time
from dataclasses import replace
from typing import Any

from corewise.changes import replaces_kernels
from corewise.config.command_line import CommandLine, with_flags
from corewise.config.variables import RECORDED
from corewise.measure.fingerprint import hash_file
from corewise.measure.loaded import LoadedCode
from corewise.measure.outputs import FirstResults
from corewise.measure.process import Process
from corewise.measure.program import WORKER, Program
from corewise.processes import failures, shell
from corewise.processes.log import Log
from corewise.processes.tree import Ending, Tree
from corewise.records.changes import THREADS
from corewise.records.edits import Patch
from corewise.records.errors import CellError, SkipError
from corewise.records.exports import ExportUse
from corewise.records.notebooks import read_script
from corewise.records.rounds import ReadBack, SideRecord
from corewise.records.sites import NOT_SHARDED
from corewise.records.steps import Steps
from corewise.records.variables import COUNTS
from corewise.steps.events import Events
from corewise.system.cgroups import read_text
from corewise.system.source_code import SourceCode
from corewise.worker import script
from corewise.worker.refusals import describe_exit
from corewise.worker.values import Output


class CommandProcess(Process):
    def __init__(
        self, program: Program, rank: int, log: Log, reads_lines: bool = False, **hook: Any
    ) -> None:
        """`hook` has arguments for `script.hook.Hook`."""
        super().__init__(program, log)
        work, folder = program.work, self.tree.folder
        self.events = Events(f"{folder}/events", work.progress, reads_lines)
        self.crashes = f"{folder}/crashes"
        self.is_held = "warm_up" in hook
        hook = {"folder": folder, "variables": RECORDED, "kinds": ["optimizer"], **hook}
        hook["address"], hook["is_seeded"] = self.door.address, program.is_seeded
        hook["exports"] = replaces_kernels(program.layout.settings)
        env = {**program.env, script.VARIABLE: json.dumps(hook)}
        patch = program.patched.patch if program.patched else Patch()
        if program.changes.threads is not None and THREADS not in patch.places:
            env[script.THREADS] = str(program.changes.threads)
        line = self.line = CommandLine.of(with_flags(str(work.command), patch.flags))
        if copies := self._copies():
            env[script.COPIES] = json.dumps(copies)
        env["PATH"] = with_interpreter(program, self.tree)
        env["PYTHONPATH"] = ":".join(filter(None, [str(WORKER / "hook"), env.get("PYTHONPATH")]))
        # Most programs hold back what they print to a pipe, but not to a terminal.
        if tty := reads_lines or bool(work.profile.steps):
            env["PYTHONUNBUFFERED"] = "1"
        if program.fork_server and line.python_words:
            self.tree.script = line.python_words, program.layout.native_threads, program.heap_seed
        cpus = program.pinned[rank] if program.pinned else []
        self.start(shell.argv(line.bare, self.crashes), env, cpus, tty)

    @classmethod
    def held(cls, program: Program, rank: int, log: Log, steps: Steps, warm_up: int) -> Process:
        """One that the hook holds at the end of these steps, between its turns."""
        key = steps.key
        if steps.kind == "bar" and program.patched:
            key = program.patched.moved.get(key, key)
        source: dict[str, Any] = {"kinds": [steps.kind], "key": key, "counter": steps.counter}
        return cls(program, rank, log, heap_seed=program.heap_seed, warm_up=warm_up, **source)

    def on_output(self, chunk: bytes) -> None:
        self.events.feed(chunk, time.monotonic())

    def on_end(self, ending: Ending) -> None:
        self.events.read_new()
        self.check()
        if not ending.code or (self.line.has_pipe and ending.code == shell.BROKEN_PIPE):
            return
        reason, side = f"the command {_how_it_ended(ending.code)}", self.program.side
        if not self.program.changes.touches_code:
            raise CellError(reason, side)
        # If the script itself is broken, `default` fails.
        log = failures.without_secrets(self.log.text(), self.program.work)
        last_line = log.strip().rpartition("\n")[2].strip()
        raise SkipError(f"with this change {reason} ({last_line})", side)

    def check(self) -> None:
        super().check()
        if statuses := read_text(self.crashes).split():
            how = _how_it_ended(int(statuses[0]))
            raise CellError(f"a program in the command's pipeline {how}", self.program.side)

    def before_kill(self) -> None:
        if not self.program.view:
            self.tree.resume()  # it may have a file open, so it is stopped as a running one is
        self.events.read_new()
        if self.program.cache:
            loaded = LoadedCode.of(self.program.work, self.program.cache)
            loaded.note(self.events.files(), self.events.pythons())

    def completed(self, timed: SideRecord, timeout: float = 0) -> SideRecord:
        program, events = self.program, self.events
        if self.is_held and not self.ending:
            self.read_back(timeout)
        events.read_new()
        self._check_shards()
        seen = events.read_back(self._main_pid())
        if any(events.told("is_overruling")):
            seen = replace(seen, overrides=["torch"])
        exports: list[Any] = next(filter(None, reversed(events.told("exports"))), [])
        source = SourceCode(program.work.folder)
        return replace(
            timed,
            read_back=seen,
            overruled=self._overruled(seen),
            masks=program.pinned,
            exports=[ExportUse(**use) for use in exports],
            patch=program.patched.patch if program.patched else None,
            code={source.name(path): hash_file(path) for path in sorted(events.files())},
        )

    @property
    def first_results(self) -> FirstResults:
        def told(topic: str) -> list[Any]:
            return self.events.told(topic, self._main_pid())

        computed, given = ([Output(**one) for one in told(each)] for each in ("computed", "given"))
        return FirstResults(computed, given, any(told("draws")), max(told("precision"), default=0))

    def _main_pid(self) -> int | None:
        return self.door.pid if self.is_held else self.events.main_pid()

    def _check_shards(self) -> None:
        """Raises `SkipError` if loader workers that the cell added gave the same first batch."""
        count, loader = self.program.changes.loader_workers, self.program.work.profile.loader
        if count is None or (loader and not (loader.is_iterable and loader.workers != count)):
            return
        firsts = set(map(tuple, self.events.told("first_batch")))
        if len({(dataset, mark) for dataset, _, mark in firsts}) < len(firsts):
            raise SkipError(NOT_SHARDED, self.program.side)

    def _overruled(self, seen: ReadBack) -> list[str]:
        """The variables that the cell gives one value, and the script has with another."""
        changed = self.program.changed
        asked = {name: value for name in RECORDED if (value := changed.get(name)) is not None}
        found = asked if seen.variables is None else seen.variables
        if set(seen.adjustable_pools.values()) == {self.program.changes.threads}:
            asked = {name: value for name, value in asked.items() if name not in COUNTS}
        return [name for name, value in asked.items() if found.get(name) != value]

    def _copies(self) -> dict[str, str]:
        """The files that stand in for the user's. They lie in the tree's own folder."""
        files = dict(self.program.patched.files) if self.program.patched else {}
        if self.line.notebook:
            path = os.path.realpath(os.path.join(self.program.work.folder, self.line.notebook))
            files = {path: read_script(path), **files}
        names = {path: f"patched/{number}.py" for number, path in enumerate(files)}
        self.tree.files |= {name: files[path] for path, name in names.items()}
        return {path: f"{self.tree.folder}/{name}" for path, name in names.items()}


def with_interpreter(program: Program, tree: Tree) -> str:
    """A PATH on which `python` is the configured interpreter; else the shell's, or else ours."""
    path = program.env.get("PATH", os.defpath)
    if not program.cell.python:
        return f"{path}:{os.path.dirname(sys.executable)}"
    # Not links: through one, a venv would lose itself.
    shim = f'#!/bin/sh\nexec {shlex.quote(program.executable)} "$@"\n'
    tree.files |= dict.fromkeys(("bin/python", "bin/python3"), os.fsencode(shim))
    return f"{tree.folder}/bin:{os.path.dirname(program.executable)}:{path}"


def _how_it_ended(status: int) -> str:
    """A shell reports a child's death by signal N as 128 + N, where Python has -N."""
    number = status - 128
    return describe_exit(-number if 0 < number <= signal.SIGSYS else status)
