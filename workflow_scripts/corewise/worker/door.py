"""The measured process's end of its supervisor's `Doorway`.

Each message is a line of JSON. The supervisor asks `[name, arguments]`, and gets one report.
"""

from __future__ import annotations

import json
import socket
from collections.abc import Sequence
from typing import Any

from corewise.worker import cores

LATENCIES_PER_TURN = 200


class Door:
    """Once the supervisor has hung up, its methods raise OSError or ValueError."""

    def __init__(self, address: str) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(True)  # whatever default the user's code has set
            connection.connect(f"\0{address}")
            self.pipe = connection.makefile("rwb")

    def report(self, latencies_s: Sequence[float] = (), **fields: Any) -> None:
        opening = json.dumps({**fields, "core": cores.current()}).removesuffix("}")
        # Of a fixed width: a text whose length came by chance would stir the work's heap.
        latencies = ",".join(f"{seconds:.4e}" for seconds in latencies_s)
        self.pipe.write(opening.encode())
        self.pipe.write(f', "latencies_s": [{latencies}]}}\n'.encode())
        self.pipe.flush()

    def await_request(self) -> tuple[str, dict[str, Any]]:
        """Rests in a read with no timeout, and wakes on the core that the request names."""
        name, arguments = json.loads(self.pipe.readline())
        cores.move_to(arguments.pop("core", None))
        return name, arguments
