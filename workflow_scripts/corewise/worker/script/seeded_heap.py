"""Gives a script the round's heap where a function gets it: once built, before its first step."""

from __future__ import annotations

import threading
from typing import Any

from corewise.worker import events, heap
from corewise.worker.script.tracker import is_loader_worker


def shuffle_at_first_call(seed: int) -> None:
    is_due = True

    def shuffle(*_: Any, **__: Any) -> None:
        nonlocal is_due
        if is_due:
            is_due = False
            if threading.current_thread() is threading.main_thread() and not is_loader_worker():
                heap.shuffle(seed)

    events.MODEL_CALL.before(shuffle)
