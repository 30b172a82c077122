"""Notes when each of the user's lines runs, so that an operator can be charged to one."""

from __future__ import annotations

import bisect
import sys
import time
from typing import Any

from corewise.worker.observers.notebook import Line
from corewise.worker.own_code import is_own, outside_copy


class LineClock:
    """Its times are those of torch's profiler: nanoseconds of the wall clock."""

    def __init__(self) -> None:
        self.times_ns: list[int] = []
        self.lines: list[Line] = []
        self.is_on = False

    def __enter__(self) -> LineClock:
        self.is_on = sys.gettrace() is None  # a debugger or coverage may be there
        if self.is_on:
            frame: Any = sys._getframe()
            self._note(frame)
            while frame:
                frame.f_trace = self._trace if is_own(frame.f_code.co_filename) else None
                frame = frame.f_back
            sys.settrace(self._trace)
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_on:
            sys.settrace(None)

    def line_at(self, time_ns: int) -> Line:
        at = bisect.bisect_right(self.times_ns, time_ns)
        return self.lines[at - 1] if at else None

    def _trace(self, frame: Any, event: str, _: Any) -> Any:
        if not is_own(frame.f_code.co_filename):
            return None
        self._note(frame.f_back if event == "return" else frame)
        return self._trace

    def _note(self, frame: Any) -> None:
        while frame and not is_own(frame.f_code.co_filename):
            frame = frame.f_back
        self.times_ns.append(time.time_ns())
        self.lines.append(
            (outside_copy(frame.f_code.co_filename), frame.f_lineno) if frame else None
        )
