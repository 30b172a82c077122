"""Keeps the end of what a workload prints."""

import os
import re
from collections.abc import Sequence

from corewise.processes.view import with_real_paths
from corewise.sandbox import REFUSED
from corewise.worker.script.lines import ANSI

MAX_LOG_BYTES = 32 * 1024
MOST_LAST_READS = 32


def refused_connections(text: str, earlier: Sequence[str] = ()) -> list[str]:
    """The keeper names only the address. If Python has named the line too, that is given."""
    found = dict.fromkeys([*earlier, *re.findall(f"(?m)^{REFUSED}(.+)$", text)])
    return [one for one in found if " at " in one] or list(found)


class Log:
    def __init__(self) -> None:
        self.kept = bytearray()
        self.dropped = 0
        self.refused: list[str] = []
        """Its refused connections, also those in the part that was dropped."""

    def drain(self, fd: int) -> bytes:
        """Read what is waiting on `fd`; empty at its end."""
        try:
            chunk = os.read(fd, 1 << 16)
        except OSError:  # a terminal whose other end is closed, or nothing to read yet
            return b""
        self.kept += chunk
        if REFUSED.encode() in chunk:
            self.refused = refused_connections(self.text(), self.refused)
        excess = max(0, len(self.kept) - MAX_LOG_BYTES)
        self.dropped += excess
        del self.kept[:excess]
        return chunk

    def drain_waiting(self, fd: int) -> None:
        """Read what the pipe holds now, without waiting for a writer that may go on for ever."""
        os.set_blocking(fd, False)
        for _ in range(MOST_LAST_READS):
            if not self.drain(fd):
                break

    def text(self) -> str:
        text = ANSI.sub("", with_real_paths(bytes(self.kept)).decode(errors="replace")).replace(
            "\r\n", "\n"
        )
        if self.dropped:
            # The cut may have gone through a secret, which would then escape redaction.
            return f"[{self.dropped:,} earlier bytes dropped]\n{text[1024:]}"
        return text
