"""Styled text for the terminal, and the parts that every kind of answer has."""

import io
import shutil
from collections.abc import Callable, Sequence

from rich.console import Console
from rich.text import Text

from corewise.report import words
from corewise.report.breakdown import Breakdown
from corewise.report.causes import Cause
from corewise.report.words import printable

# Columns and lines, for a pipe or a log. Longer lines are hard to read on any screen.
USUAL_SIZE = (100, 30)
MORE = " …"
MOST_LINES = 4
MOST_OPERATORS = 2
# A lighter line or operator is in the report, and would only lengthen the answer here.
LEAST_SHARE = 0.05


class Screen:
    """Collects styled text. Nothing given to it is read as markup."""

    def __init__(self) -> None:
        self.buffer = io.StringIO()
        size = shutil.get_terminal_size(USUAL_SIZE)
        width, self.height = min(USUAL_SIZE[0], size.columns), size.lines
        self.console = Console(
            file=self.buffer, width=width, force_terminal=True, color_system="standard"
        )

    def line(self, text: str, style: str = "", indent: int = 2) -> None:
        for wrapped in Text(printable(text)).wrap(self.console, self.console.width - indent):
            self.verbatim(wrapped.plain.rstrip(), style, indent)

    def verbatim(self, text: str, style: str = "", indent: int = 2) -> None:
        """Never wrapped, so that it can be copied."""
        for line in printable(text).split("\n"):
            self.console.print(Text(" " * indent + line if line else "", style), soft_wrap=True)

    def cut(self, text: str, style: str = "", indent: int = 2) -> None:
        """One line, however long the user's code is. It is cut between words."""
        line = printable(text).expandtabs(1)
        first, *rest = Text(line).wrap(self.console, self.console.width - indent - len(MORE))
        fits = Text(line).cell_len <= self.console.width - indent
        self.verbatim(first.plain.rstrip() + MORE if rest and not fits else line, style, indent)

    def causes(self, causes: Sequence[Cause], lead: str, remedy: Callable[[Cause], str]) -> None:
        for at, cause in enumerate(causes):
            opening = cause.opening("Also" if at else lead)
            self.line(f"{opening}: {cause.headline} [{cause.cause}]", "bold")
            if cause.place:
                self.cut(f"{cause.place}   {cause.place.text}", "magenta", 4)
            self.line(
                " ".join(filter(None, [cause.evidence, cause.test, cause.prospect])), indent=4
            )
            if advice := remedy(cause):
                self.line(f"Try: {advice}", "cyan", 4)

    def breakdown(self, breakdown: Breakdown) -> None:
        phases = (breakdown.phases or {}).items()
        if shown := [f"{name} {share:.0%}" for name, share in phases if round(share, 2)]:
            self.line("   ".join(shown), indent=4)
        lines = [one for one in breakdown.lines[:MOST_LINES] if one.share >= LEAST_SHARE]
        width = max((len(str(one.frame)) for one in lines), default=0)
        for one in lines:
            figures = f"{one.share:4.0%}  {one.cores_busy:4.1f} cores"
            self.cut(f"{one.frame!s:<{width}}  {figures}   {one.frame.text}", indent=4)
        for each in breakdown.operators[:MOST_OPERATORS]:
            if each.share >= LEAST_SHARE:
                self.cut(
                    f"operator {each.share:.0%}: {each.dtype} {words.operator(each)}", "dim", 4
                )
        for note in breakdown.notes:
            self.line(note, "yellow")

    @property
    def is_overfull(self) -> bool:
        """The shell's next prompt takes a line too."""
        return self.text().count("\n") >= self.height

    def text(self) -> str:
        return self.buffer.getvalue()
