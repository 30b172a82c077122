"""Answers the supervisor's requests, a line of JSON each, over pipes of their own."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import sys
from typing import Any

from corewise.records.spec import Spec
from corewise.worker.group import WorkerGroup
from corewise.worker.refusals import refusal
from corewise.worker.survey import survey


def serve(request_fd: int, reply_fd: int) -> None:
    """Serve until the supervisor hangs up. Between turns we rest in a read with no timeout."""
    faulthandler.enable()
    for fd in (request_fd, reply_fd):
        os.set_inheritable(fd, False)
    group = WorkerGroup()
    handlers: dict[str, Any] = {
        "survey": lambda **spec: survey(Spec(**spec)),
        "start": lambda **spec: group.start(Spec(**spec)),
        "turn": group.turn,
        "examine": group.examine,
        "read_back": group.read_back,
    }
    with open(request_fd) as requests, open(reply_fd, "w") as replies:
        for line in requests:
            name, arguments = json.loads(line)
            try:
                reply = {"result": handlers[name](**arguments)}
            except BaseException as error:
                reply = {"refusal": refusal(error)}
                with contextlib.suppress(OSError, ValueError):
                    sys.stdout.flush()
            print(json.dumps(reply), file=replies, flush=True)
