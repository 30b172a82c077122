"""Under `corewise exec`: makes the changes, and warns of those that did not take hold."""

from __future__ import annotations

import atexit
import sys

from corewise.records.changes import Changes
from corewise.worker.script.changer import Changer
from corewise.worker.script.threads import ThreadCount

# Of its model. By then it has used its loader and its optimizer, even if it accumulates gradients.
WARM_AT_CALL = 2
CHECK_AT_CALL = 100


def put_into_force(changes: Changes) -> None:
    if changes.threads is not None:
        ThreadCount(changes.threads, is_written=False)
    if not changes.touches_code:
        return
    changer = Changer(changes)
    said: set[str] = set()

    def warn(reason: str) -> None:
        if reason and reason not in said:
            said.add(reason)
            print(f"corewise: warning: {reason}.", file=sys.stderr, flush=True)

    def after_call() -> None:
        if changer.calls == WARM_AT_CALL:
            changer.when_warm()
        warn(changer.verdict() if changer.calls == CHECK_AT_CALL else changer.refusal)

    def at_exit() -> None:
        if 0 < changer.calls < CHECK_AT_CALL:  # with none, it is only a helper of the script's
            warn(changer.verdict())

    changer.after_call = after_call
    atexit.register(at_exit)
