"""Answers the supervisor's requests, a line of JSON each."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import sys
from typing import Any

from corewise.records.spec import Spec
from corewise.worker import door
from corewise.worker.group import WorkerGroup
from corewise.worker.refusals import refusal
from corewise.worker.survey import survey


def serve(address: str) -> None:
    """Serve until the supervisor hangs up. Between turns we rest in a read with no timeout."""
    faulthandler.enable()
    group = WorkerGroup()
    handlers: dict[str, Any] = {
        "survey": lambda **spec: survey(Spec(**spec)),
        "start": lambda **spec: group.start(Spec(**spec)),
        "turn": group.turn,
        "examine": group.examine,
        "read_back": group.read_back,
    }
    with door.connect(address) as pipe:
        for line in pipe:
            name, arguments = json.loads(line)
            try:
                reply = {"result": handlers[name](**arguments)}
            except BaseException as error:
                reply = {"refusal": refusal(error)}
                with contextlib.suppress(OSError, ValueError):
                    sys.stdout.flush()
            pipe.write(json.dumps(reply).encode() + b"\n")
            pipe.flush()
