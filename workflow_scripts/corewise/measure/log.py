"""Keeps the end of what a workload prints."""

import os

from corewise.worker.script.lines import ANSI

MAX_LOG_BYTES = 32 * 1024
MOST_LAST_READS = 32


class Log:
    def __init__(self) -> None:
        self.kept = bytearray()
        self.dropped = 0

    def drain(self, fd: int) -> bytes:
        """Read what is waiting on `fd`; empty at its end."""
        try:
            chunk = os.read(fd, 1 << 16)
        except OSError:  # a terminal whose other end is closed, or nothing to read yet
            return b""
        self.kept += chunk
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
        text = ANSI.sub("", self.kept.decode(errors="replace")).replace("\r\n", "\n")
        if self.dropped:
            # The cut may have gone through a secret, which would then escape redaction.
            return f"[{self.dropped:,} earlier bytes dropped]\n{text[1024:]}"
        return text
