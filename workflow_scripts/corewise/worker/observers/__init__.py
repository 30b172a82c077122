"""Inside a process that is being inspected: notes what stacks cannot show. None of it is timed."""

from __future__ import annotations

import os
from typing import Any

# JSON with the `folder` to write to, and the `supervisor`'s process id.
VARIABLE = "COREWISE_INSPECT"
_installed: list[Any] = []


def install_if_asked() -> None:
    if VARIABLE in os.environ and not _installed:
        import json

        from corewise.worker.observers.inspector import Inspector

        _installed.append(Inspector(**json.loads(os.environ[VARIABLE])))


def installed() -> Any:
    """This process's `Inspector`, or None."""
    return _installed[0] if _installed else None


def turn_page() -> None:
    """Write the notes now, if this process keeps any."""
    for each in _installed:
        each.notebook.write()
