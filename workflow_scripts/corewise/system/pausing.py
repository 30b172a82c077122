"""Passes Ctrl-Z on to the work, which has a session of its own, and repeats what it spoilt."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from corewise.sandbox import processes
from corewise.system.notices import notify

Result = TypeVar("Result")
_was_paused = threading.Event()
KEEPERS: set[int] = set()
"""Those of this process's trees. One that a fork server forked is no child of ours."""


class PausedError(Exception):
    """We were suspended, so every clock and timeout that was running is wrong."""


def raise_if_paused() -> None:
    """For the loops that wait on the work: they need not sit out what will be thrown away."""
    if _was_paused.is_set():
        raise PausedError


def without_a_pause(measure: Callable[[], Result]) -> Result:
    """Call `measure` until it gets through without being suspended."""
    with _noticing_pauses():
        while True:
            with contextlib.suppress(PausedError):
                result = measure()
                raise_if_paused()
                return result
            _was_paused.clear()
            notify("It was suspended, so what was being measured starts again.")


def _suspend(*_: object) -> None:
    stopped = []
    for keeper in list(KEEPERS):
        resting = list(filter(processes.is_stopped, processes.descendants(keeper)))
        stopped += processes.suspend_below(keeper, resting)
    os.kill(os.getpid(), signal.SIGSTOP)
    processes.resume(stopped)


@contextlib.contextmanager
def _noticing_pauses() -> Iterator[None]:
    # SIGCONT also tells of a SIGSTOP, which cannot be caught: a batch system suspends jobs so.
    handlers = {signal.SIGTSTP: _suspend, signal.SIGCONT: lambda *_: _was_paused.set()}
    if threading.current_thread() is not threading.main_thread():
        handlers = {}
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        _was_paused.clear()
        for number, handler in before.items():
            signal.signal(number, handler)
