"""Puts into words why a worker raised or died."""

from __future__ import annotations

import signal
import traceback

from corewise.records.errors import RefusalError

# Far more than is stored: the supervisor cuts a reason once it has taken the secrets out.
MOST_REASON = 100_000


def refusal(error: BaseException) -> dict[str, str]:
    """Turn an exception into a message for the supervisor; a traceback goes to the log."""
    if isinstance(error, RefusalError):
        return {"status": error.status, "reason": str(error)}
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
