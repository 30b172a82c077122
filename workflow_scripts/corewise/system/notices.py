"""Text for the user, from whichever process has something to say."""

import os
import re
import sys

CLEAR_LINE = "\r\x1b[K"


def notify(text: str) -> None:
    """On a terminal it takes the place of the progress bar."""
    clear = CLEAR_LINE if sys.stderr.isatty() else ""
    print(clear + text, file=sys.stderr, flush=True)


def without_styles(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def show(text: str) -> None:
    """An answer, on standard output. It keeps its colours only on a terminal."""
    if sys.stderr.isatty():
        print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
    if not sys.stdout.isatty() or "NO_COLOR" in os.environ:
        text = without_styles(text)
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "replace"))
    sys.stdout.flush()
