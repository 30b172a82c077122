"""Answers the supervisor's requests for a function."""

from __future__ import annotations

import contextlib
import faulthandler
import sys
from typing import Any

from corewise.records.spec import Spec
from corewise.worker.door import Door
from corewise.worker.group import WorkerGroup
from corewise.worker.refusals import refusal
from corewise.worker.survey import survey


def serve(address: str) -> None:
    """Until the supervisor hangs up."""
    faulthandler.enable()
    group = WorkerGroup()
    handlers: dict[str, Any] = {
        "survey": lambda **spec: survey(Spec(**spec)),
        "start": lambda **spec: group.start(Spec(**spec)),
        "turn": group.turn,
        "examine": group.examine,
        "read_back": group.read_back,
    }
    door = Door(address)
    with contextlib.suppress(OSError, ValueError):
        while True:
            name, arguments = door.await_request()
            try:
                report = handlers[name](**arguments)
            except BaseException as error:
                report = {"refusal": refusal(error)}
                with contextlib.suppress(OSError, ValueError):
                    sys.stdout.flush()
            door.report(**report)
