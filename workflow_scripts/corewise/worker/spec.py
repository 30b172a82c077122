"""What the supervisor asks of a worker, and the ways a worker can refuse."""

from __future__ import annotations

import signal
import traceback
from dataclasses import dataclass, field
from typing import Any

# Far more than is stored: the supervisor cuts a reason once it has taken the secrets out.
MOST_REASON = 100_000


@dataclass(frozen=True)
class Spec:
    """One side of a round. None means "leave it as the user has it"."""

    use: str
    params: dict[str, Any] = field(default_factory=dict)
    engine: str = "single"
    workers: int = 1
    native_threads: int | None = None
    loader_workers: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    masks: list[list[int]] | None = None
    """The CPUs of each worker, followed by those of each loader worker."""
    preload: list[str] = field(default_factory=list)
    """Libraries that the workload is known to import, for a forkserver to import once."""
    heap_seed: int | None = None
    as_today: bool = False


class SkipError(Exception):
    """The cell cannot run here, or does not apply to this workload."""


class CellError(Exception):
    """The cell failed, and the message says all there is to say."""


def refusal(error: BaseException) -> dict[str, str]:
    """Turn an exception into a message for the supervisor; a traceback goes to the log."""
    if isinstance(error, (SkipError, CellError)):
        status = "skipped" if isinstance(error, SkipError) else "failed"
        return {"status": status, "reason": str(error)}
    traceback.print_exception(type(error), error, error.__traceback__)
    return {"status": "failed", "reason": explain(error)}


def explain(error: BaseException) -> str:
    """The error, and the last line of the user's own that it passed through."""
    reason = f"{type(error).__name__}: {error}".strip()[:MOST_REASON]
    if isinstance(error, EOFError):
        reason += " (a workload has no standard input to read)"
    elif isinstance(error, SystemExit):
        reason += " (the workload called exit; does it parse arguments when it is imported?)"
    elif isinstance(error, MemoryError):
        reason += " out of memory; try a smaller batch or fewer workers"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(part in frame.filename for part in ("-packages/", "/corewise/worker/", "<"))
        and not frame.filename.startswith(traceback.__file__.rpartition("/")[0])
    ]
    if frames:
        reason += f" (at {frames[-1].filename.rpartition('/')[2]}:{frames[-1].lineno})"
    return reason


def describe_exit(code: int) -> str:
    """How a process ended; a negative code is a signal, as in `subprocess`."""
    if code >= 0:
        return f"exited with status {code}"
    names = {int(number): number.name for number in signal.Signals}
    hint = {
        "SIGKILL": ", most likely for running out of memory; try a smaller batch or fewer workers",
        "SIGSEGV": " (a segmentation fault in native code)",
    }
    name = names.get(-code, f"signal {-code}")
    return f"was killed by {name}{hint.get(name, '')}"
