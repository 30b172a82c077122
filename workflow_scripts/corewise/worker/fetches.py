"""Notes what a run with private writes downloads, so that `measure.downloads` can save it."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

VARIABLE = "COREWISE_FETCHES"
# The kernel stamps files by a clock that lags by up to a tick.
STAMP_LAG_S = 0.01


def note_them(client: Any) -> None:
    """`client` is http.client, on which urllib, requests, torchvision and torch.hub all rest."""
    path = os.environ.get(VARIABLE)
    if path is None:
        return
    begin = client.HTTPResponse.begin

    def begin_and_note(response: Any) -> None:
        begin(response)
        if response.status == client.OK and response.length:  # a HEAD has no length
            with contextlib.suppress(OSError), open(path, "a") as notes:
                print(time.time(), response.length, file=notes)

    client.HTTPResponse.begin = begin_and_note


def let_stamps_pass() -> None:
    """Call it before the first step, so that what was downloaded is plainly older than that."""
    if os.path.exists(os.environ.get(VARIABLE, "")):
        time.sleep(2 * STAMP_LAG_S)
