"""Ends a program whose writes are real, without leaving a file half written.

It runs in the keeper, so it holds however the supervisor went. The program is held at a step's
end if the start-up hook sees its steps, and in any case at a moment when it is saving nothing.
Then it gets SIGTERM, and time to act on it. What is left after that, the keeper kills.
"""

import contextlib
import os
import re
import select
import signal
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass

from corewise.sandbox import processes

# For a step to end, and for a handler of SIGTERM to finish; `docker stop` gives as long.
GRACE_S = 10.0
# A file that stays open this long is a log, not a save. At a step's end only a background thread
# could be saving, so we are sure sooner.
OPEN_FOR_GOOD_S = 5.0
OPEN_FOR_GOOD_AT_STEP_END_S = 1.0
# No log grows this much in a second or a few, and even a slow disk takes a save faster.
SAVING_BYTES = 2**20
# A program that never stops saving must still end.
MOST_SAVING_S = 120.0
LOOK_EVERY_S = 0.01
# A shell acts on a signal only when its child has ended, so it is no use to wait for one first.
SHELLS = ("sh", "dash", "bash", "zsh")
# It holds a log open for as long as the pipeline runs.
LOG_WRITERS = ("tee",)
NOT_SAVES = ("/dev/", "/proc/", "/sys/")


@dataclass
class _Open:
    """A file that is open for writing, and when it last looked like a save."""

    size: int
    since: float


class Stopper:
    def __init__(self, folder: str, output: int) -> None:
        """`folder` is the tree's own, and `output` the reading end of what it prints."""
        self.folder, self.output = folder, output
        self.request, self.answer = f"{folder}/stop", f"{folder}/at-step-end"
        self.stopped: list[int] = []
        self.files: dict[tuple[int, int], _Open] = {}

    def stop(self) -> None:
        self._hold()
        # First alone: a handler that saves still needs its loader workers and its `tee`.
        if handlers := self._handlers():
            # Their ancestors too, or a shell would go on to its next command.
            self._terminate([*self._ancestors(handlers), *handlers])
            self._wait(lambda: not any(map(processes.is_alive, handlers)), GRACE_S)
            self._hold()
            if any(map(processes.is_alive, handlers)):
                return
        rest = [pid for pid in self._pids() if not _ignores_sigterm(pid)]
        self._terminate(rest)
        self._wait(lambda: not any(map(processes.is_alive, rest)), GRACE_S)
        self._hold()

    def _pids(self) -> list[int]:
        alive = filter(processes.is_alive, processes.descendants(os.getpid()))
        return [pid for pid in alive if not processes.is_janitor(pid)]

    def _hold(self) -> None:
        """Leave every process suspended, at a moment when killing it would spoil no file."""
        patience_s = OPEN_FOR_GOOD_AT_STEP_END_S if self._reach_step_end() else OPEN_FOR_GOOD_S
        deadline = time.monotonic() + MOST_SAVING_S
        while True:
            self.stopped = processes.suspend_below(os.getpid(), [])
            # One that is in the middle of opening a file has truncated it, but does not list it.
            self._wait(lambda: all(map(processes.is_stopped, self._pids())), GRACE_S)
            if not self._is_saving(patience_s) or time.monotonic() > deadline:
                return
            processes.resume(self.stopped)
            self._wait(lambda: False, LOOK_EVERY_S)

    def _reach_step_end(self) -> bool:
        events = processes.read_bytes(f"{self.folder}/events")
        steppers = {int(pid) for pid in re.findall(rb'"pid": (\d+), "can_stop"', events)}

        def none_steps() -> bool:
            return not any(map(processes.is_alive, steppers))

        if none_steps():
            return False
        open(self.request, "w").close()
        processes.resume(self._pids())  # Ctrl-Z may have stopped them
        self._wait(lambda: os.path.exists(self.answer) or none_steps(), GRACE_S)
        return os.path.exists(self.answer)

    def _is_saving(self, patience_s: float) -> bool:
        now, before = time.monotonic(), self.files
        self.files = {}
        for pid in self._pids():
            for file in self._written_by(pid):
                key = (file.st_dev, file.st_ino)
                known = before.get(key)
                if known is None or abs(file.st_size - known.size) >= SAVING_BYTES:
                    known = _Open(file.st_size, now)
                self.files[key] = known
        return any(now - file.since < patience_s for file in self.files.values())

    def _written_by(self, pid: int) -> list[os.stat_result]:
        """The files that it has open to write, but for its streams and what it only appends to."""
        found: list[os.stat_result] = []
        if processes.name(pid) in LOG_WRITERS:
            return found
        for fd in set(processes.descriptors(pid)) - {0, 1, 2}:
            with contextlib.suppress(OSError):  # it has been closed since
                about = processes.read_bytes(f"/proc/{pid}/fdinfo/{fd}")
                listed = re.search(rb"flags:\s*(\d+)", about)
                flags = int(listed[1], 8) if listed else os.O_WRONLY  # not listed: assume the worst
                if flags & os.O_ACCMODE == os.O_RDONLY or flags & os.O_APPEND:
                    continue
                link = f"/proc/{pid}/fd/{fd}"
                file = os.stat(link)
                is_kept = not os.readlink(link).startswith((*NOT_SAVES, f"{self.folder}/"))
                if stat.S_ISREG(file.st_mode) and file.st_nlink and is_kept:
                    found.append(file)
        return found

    def _handlers(self) -> list[int]:
        """Those that catch SIGTERM, but not their workers, which are theirs to end."""
        catching = [
            pid
            for pid in self._pids()
            if signal.SIGTERM in processes.signals(pid, b"SigCgt")
            and processes.name(pid) not in SHELLS
        ]
        return [
            pid
            for pid in catching
            if not any(
                above in catching and _program(above) == _program(pid)
                for above in self._ancestors([pid])
            )
        ]

    @staticmethod
    def _ancestors(pids: list[int]) -> set[int]:
        found = set()
        for pid in pids:
            while (pid := processes.parent(pid)) not in (os.getpid(), 0, 1):
                found.add(pid)
        return found

    def _terminate(self, pids: list[int]) -> None:
        """The signal is waiting when they go on, so they start nothing new before it."""
        processes.send(list(set(pids)), signal.SIGTERM)
        for path in (self.request, self.answer):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        processes.resume(self.stopped)

    def _wait(self, condition: Callable[[], bool], seconds: float) -> None:
        """Meanwhile throw away what the program prints, so that it never blocks on that."""
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            if select.select([self.output], [], [], LOOK_EVERY_S / 5)[0]:
                with contextlib.suppress(OSError):
                    os.read(self.output, 1 << 16)


def _ignores_sigterm(pid: int) -> bool:
    return signal.SIGTERM in processes.signals(pid, b"SigIgn")


def _program(pid: int) -> str:
    return processes.link(pid, "exe")
