"""Keeps the end of what a workload prints, without the values of the user's variables."""

import os
import re
from collections.abc import Mapping

from corewise.plan.variables import RECORDED

MAX_LOG_BYTES = 32 * 1024
TAIL_LINES = 15
MOST_LAST_READS = 32
# A shorter value, such as "1" or "xterm", is no secret and would blot out half the log.
MIN_SECRET_LENGTH = 8
ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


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


def redact(text: str, environment: Mapping[str, str | None]) -> str:
    """Put `$NAME` for each variable's value. Paths that exist stay, or tracebacks are useless."""
    private = {name: value for name, value in environment.items() if value and name not in RECORDED}
    for name, value in sorted(private.items(), key=lambda item: -len(item[1])):
        if value in text:
            if len(value) >= MIN_SECRET_LENGTH and not (value[0] == "/" and os.path.exists(value)):
                text = text.replace(value, f"${name}")
            listed = rf"\b({re.escape(name)}(?:=|['\"]: ['\"])){re.escape(value)}"
            text = re.sub(listed, r"\1…", text)
    return text


def tail(text: str) -> str:
    return "\n".join(line[-300:] for line in text.strip().splitlines()[-TAIL_LINES:])
