"""One copy of a command, from its start to its end."""

import fcntl
import json
import os
import shlex
import signal
import struct
import sys
import termios
import time
from collections.abc import Sequence
from typing import Any

from corewise.changes import each_of
from corewise.config.command_line import CommandLine, with_flags
from corewise.config.variables import RECORDED
from corewise.measure.launch import Launch
from corewise.measure.link import WORKER, start_tree
from corewise.measure.loaded import LoadedCode
from corewise.processes import failures, piped_input, shell
from corewise.processes.log import Log
from corewise.processes.tree import Ending, Tree
from corewise.records.changes import THREADS
from corewise.records.edits import Patch
from corewise.records.errors import CellError, SkipError
from corewise.records.notebooks import read_script
from corewise.records.rounds import ReadBack
from corewise.records.variables import COUNTS
from corewise.steps.events import Events
from corewise.system.cgroups import read_text
from corewise.worker import script
from corewise.worker.refusals import describe_exit

# Rows and columns. On a terminal of no size, tqdm draws nothing.
TERMINAL_SIZE = struct.pack("4H", 24, 120, 0, 0)


class Copy:
    def __init__(
        self, launch: Launch, rank: int, log: Log, reads_lines: bool = False, **hook: Any
    ) -> None:
        """`hook` has arguments for `script.hook.Hook`."""
        work, self.launch, self.log = launch.work, launch, log
        self.tree = Tree(launch.view, work.network)
        self.events = Events(f"{self.tree.folder}/events", work.progress, reads_lines)
        self.crashes = f"{self.tree.folder}/crashes"
        self.ending: Ending | None = None
        self.is_open = True
        hook = {"folder": self.tree.folder, "variables": RECORDED, "kinds": ["optimizer"], **hook}
        hook |= {"checks": launch.checks, "is_seeded": launch.is_seeded}
        settings = each_of(launch.layout.settings)
        hook["exported"] = {one.name: value for one, value in settings if one.replaces_kernels}
        env = {**launch.env, script.VARIABLE: json.dumps(hook)}
        patch = launch.patched.patch if launch.patched else Patch()
        if launch.changes.threads is not None and THREADS not in patch.places:
            env[script.THREADS] = str(launch.changes.threads)
        line = self.line = CommandLine.of(with_flags(str(work.command), patch.flags))
        files = dict(launch.patched.files) if launch.patched else {}
        if line.notebook:
            path = os.path.realpath(os.path.join(work.folder, line.notebook))
            files = {path: read_script(path), **files}
        if files:
            env[script.COPIES] = json.dumps(self._copies(files))
        env["PATH"] = with_interpreter(launch, self.tree)
        env["PYTHONPATH"] = ":".join(filter(None, [str(WORKER / "hook"), env.get("PYTHONPATH")]))
        # Most programs hold back what they print to a pipe, but not to a terminal.
        if reads_lines or work.profile.steps:
            self.output, theirs = os.openpty()
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, TERMINAL_SIZE)
            env["PYTHONUNBUFFERED"] = "1"
        else:
            self.output, theirs = os.pipe()
        if launch.importer and line.python_words:
            self.tree.script = line.python_words, launch.layout.native_threads, launch.heap_seed
        cpus = launch.pinned[rank] if launch.pinned else []
        argv = shell.argv(line.bare, self.crashes)
        try:
            start_tree(self.tree, launch, argv, env, (self.output, theirs), cpus=cpus)
        except Exception:
            os.close(self.output)
            raise
        finally:
            os.close(theirs)
        self.launched = time.monotonic() - self.tree.import_s

    @property
    def descriptors(self) -> list[int]:
        """Those to wait on, and then to `read`."""
        found = [self.output] if self.is_open else []
        return found if self.ending else [*found, self.tree.status]

    def read(self, fd: int) -> None:
        """Raises `CellError` if it has crashed."""
        if fd == self.output:
            chunk = self.log.drain(fd)
            self.is_open = bool(chunk)
            self.events.feed(chunk, time.monotonic())
            return
        self.ending = self.tree.ending()
        self.events.read_new()
        self.check_pipelines()
        if self.ending.code and not (self.line.has_pipe and self.ending.code == shell.BROKEN_PIPE):
            reason = f"the command {_how_it_ended(self.ending.code)}"
            if self.launch.changes.touches_code:  # if the script itself is broken, `default` fails
                last_line = (
                    failures.without_secrets(self.log.text(), self.launch.work)
                    .strip()
                    .rpartition("\n")[2]
                )
                raise SkipError(
                    f"with this change {reason} ({last_line.strip()})", self.launch.side
                )
            raise CellError(reason, self.launch.side)

    def check_pipelines(self) -> None:
        if piped_input.was_read(self.tree.keeper):
            raise CellError(piped_input.REFUSAL, self.launch.side)
        if statuses := read_text(self.crashes).split():
            how = _how_it_ended(int(statuses[0]))
            raise CellError(f"a program in the command's pipeline {how}", self.launch.side)

    def overruled(self, seen: ReadBack) -> list[str]:
        """The variables that the cell gives one value, and the script has with another."""
        changed = self.launch.changed
        asked = {name: value for name in RECORDED if (value := changed.get(name)) is not None}
        found = asked if seen.variables is None else seen.variables
        if set(seen.adjustable_pools.values()) == {self.launch.changes.threads}:
            asked = {name: value for name, value in asked.items() if name not in COUNTS}
        return [name for name, value in asked.items() if found.get(name) != value]

    def _copies(self, files: dict[str, bytes]) -> dict[str, str]:
        """They lie in the tree's own folder, outside the project."""
        names = {path: f"patched/{number}.py" for number, path in enumerate(files)}
        self.tree.files |= {name: files[path] for path, name in names.items()}
        return {path: f"{self.tree.folder}/{name}" for path, name in names.items()}

    def _note_what_it_loaded(self) -> None:
        if self.launch.cache:
            loaded = LoadedCode.of(self.launch.work, self.launch.cache)
            loaded.note(self.events.files(), self.events.pythons())

    def close(self) -> None:
        if self.output >= 0:
            self.log.drain_waiting(self.output)
            self.events.read_new()
            self.tree.close()
            os.close(self.output)
            self.output = -1
            self._note_what_it_loaded()


def check_libraries(launch: Launch, libraries: Sequence[str]) -> None:
    """With none, it ended before it could be looked at."""
    for setting, value in each_of(launch.layout.settings if libraries else {}):
        setting.check_libraries(value, libraries)


def with_interpreter(launch: Launch, tree: Tree) -> str:
    """A PATH on which `python` is the configured interpreter; else the shell's, or else ours."""
    path = launch.env.get("PATH", os.defpath)
    if not launch.cell.python:
        return f"{path}:{os.path.dirname(sys.executable)}"
    # Not links: through one, a venv would lose itself.
    shim = f'#!/bin/sh\nexec {shlex.quote(launch.executable)} "$@"\n'
    tree.files |= dict.fromkeys(("bin/python", "bin/python3"), os.fsencode(shim))
    return f"{tree.folder}/bin:{os.path.dirname(launch.executable)}:{path}"


def _how_it_ended(status: int) -> str:
    """A shell reports a child's death by signal N as 128 + N, where Python has -N."""
    number = status - 128
    return describe_exit(-number if 0 < number <= signal.SIGSYS else status)
