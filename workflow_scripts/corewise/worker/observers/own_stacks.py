"""Writes this process's stacks at a signal, for systems on which py-spy may not read them.

Python acts on a signal only at a call or at a loop's end, so a line with neither is missed, and
its time goes to the next line that has one.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import threading
import time
import traceback
from typing import Any

# A process with no handler ignores it, and hardly any has one.
SIGNAL = signal.SIGURG


def answer_signals(folder: str) -> None:
    def write(_: int, interrupted: Any) -> None:
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        others = {str(thread): _stack(frame) for thread, frame in frames.items()}
        sample = [time.monotonic(), {"main": _stack(interrupted), **others}]
        with contextlib.suppress(OSError), open(f"{folder}/stacks-{os.getpid()}", "a") as file:
            file.write(json.dumps(sample) + "\n")

    with contextlib.suppress(ValueError):  # not in the main thread
        signal.signal(SIGNAL, write)


def _stack(innermost: Any) -> list[tuple[str, int, str]]:
    found = traceback.walk_stack(innermost) if innermost else ()
    return [(f.f_code.co_filename, line or 0, f.f_code.co_name) for f, line in found][::-1]
