"""A line for the user, from whichever process has something to say."""

import sys

CLEAR_LINE = "\r\x1b[K"


def notify(text: str) -> None:
    """On a terminal it takes the place of the progress bar."""
    clear = CLEAR_LINE if sys.stderr.isatty() else ""
    print(clear + text, file=sys.stderr, flush=True)
