"""Lets a script with real writes be stopped at a step's end, where no file is half written."""

from __future__ import annotations

import os
import time
from typing import Any

STOP_POLL_S = 0.005
# Once the supervisor has hung up, the keeper asks for a stop well within this time.
STOP_FOLLOWS_S = 1.0


def await_stop(folder: str) -> None:
    deadline = time.monotonic() + STOP_FOLLOWS_S
    while time.monotonic() < deadline and not os.path.exists(f"{folder}/stop"):
        time.sleep(STOP_POLL_S)


def stop_if_asked(folder: str) -> None:
    """Stay at this step's end until `processes.stopping` has sent its SIGTERM."""
    if not os.path.exists(f"{folder}/stop"):
        return
    import signal

    def leave(*_: Any) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise SystemExit(128 + signal.SIGTERM)  # so files are flushed, and `finally` runs

    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        try:  # noqa: SIM105 - contextlib is not worth its import here
            signal.signal(signal.SIGTERM, leave)
        except ValueError:
            pass  # it trains in a thread of its own
    open(f"{folder}/at-step-end", "w").close()
    while os.path.exists(f"{folder}/stop"):
        time.sleep(STOP_POLL_S)
