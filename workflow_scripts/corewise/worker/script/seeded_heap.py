"""Gives a script the round's heap where a function gets it: once built, before its first step."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from corewise.worker import heap
from corewise.worker.script.outermost import around_models
from corewise.worker.script.tracker import is_loader_worker


def shuffle_at_first_call(torch: Any, seed: int) -> None:
    is_due = True

    def around(call: Callable[..., Any], model: Any, args: Any, kwargs: Any) -> Any:
        nonlocal is_due
        if is_due:
            is_due = False
            if threading.current_thread() is threading.main_thread() and not is_loader_worker():
                heap.shuffle(seed)
        return call(*args, **kwargs)

    around_models(torch, around)
