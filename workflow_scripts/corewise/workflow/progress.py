"""The one line that says how far a run is."""

import sys
import time

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.text import Text

from corewise.report import words
from corewise.system.notices import CLEAR_LINE, notify

# In a log file, a line this often shows life without burying the answer.
LOG_EVERY_S = 20.0
BAR_WIDTH = 12


class ProgressLine:
    """It is drawn only between timings: a display that refreshes would run beside them."""

    def __init__(self, began_at: float, is_silent: bool = False) -> None:
        self.began_at, self.is_silent = began_at, is_silent
        self.is_live = sys.stderr.isatty()
        self.shown_at = time.monotonic()
        self.console = Console(stderr=True)
        self.share_done = 0.0

    def passing(self, text: str) -> None:
        """A line that the next one replaces."""
        if self.is_live:
            print(CLEAR_LINE + text, end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self.shown_at > LOG_EVERY_S and not self.is_silent:
            self.shown_at = time.monotonic()
            notify(text)

    def draw(self, left_s: float, best: str = "") -> None:
        """Without rich's live display, which hides the cursor and leaves it so after a kill."""
        elapsed_s = max(0.0, time.time() - self.began_at)
        self.share_done = max(self.share_done, elapsed_s / (elapsed_s + left_s or 1))
        left = words.duration(max(1, round(left_s)))
        parts = [f"{self.share_done:.0%} done", f"about {left} left", best]
        text = Text(", ".join(filter(None, parts)))
        if not self.is_live:
            return self.passing(text.plain)
        text.truncate(self.console.width - BAR_WIDTH - 2, overflow="ellipsis")  # or it would wrap
        with self.console.capture() as capture:
            self.console.print(ProgressBar(1, self.share_done, BAR_WIDTH), end=" ")
            self.console.print(text, end="")
        return self.passing(capture.get())
