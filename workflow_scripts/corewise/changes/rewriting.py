"""A change that rewrites some of a script's own code. With a headline, it is a cause too."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from corewise.changes.base import Bet, Odds, Setting, Situation, Start
from corewise.changes.patterns import Script
from corewise.records.edits import Edit
from corewise.records.notebooks import read_script
from corewise.records.sites import Sites


class Match(NamedTuple):
    node: Any
    """The code at fault."""
    fix: str
    """A sentence, in the user's own names."""
    edits: Sequence[Edit] = ()
    """With none, the fix is left to the user."""
    spans: Any = None
    """The code whose time it would cut, if that is not the node."""

    @property
    def lines(self) -> list[int]:
        node = self.spans or self.node
        return list(range(node.lineno, node.end_lineno + 1))


class Rewriting(Setting):
    values = "flag"
    default = False
    rank = 4
    not_for_functions = "change the function's own code"

    headline = ""
    """Empty if a cause that it `relieves` says what is wrong."""
    words: str
    """What the answer calls the change."""
    odds = Odds.SURE
    keeps_arithmetic = False
    """It leaves the matrix products of its lines, and saves only the rest of their time."""
    is_where_time_goes = True
    """Its matches count only on lines that the survey found running."""

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        raise NotImplementedError

    def was_noted(self, node: Any, script: Script, sites: Sites) -> bool:
        """Whether `on_survey` has called `note(self.noted)` while this code ran."""
        lines = [one.line for one in sites.calls.get(self.noted, ()) if one.file == script.name]
        return any(node.lineno <= line <= node.end_lineno for line in lines)

    @property
    def noted(self) -> str:
        return f"{self.name} seen"

    def bet(self, situation: Situation) -> Bet | None:
        sites = situation.profile.sites
        return Bet(True, self.odds) if sites and self.name in sites.calls else None

    def phrase(self, value: bool) -> str:
        return self.words

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        places = {(site.file, site.line) for site in sites.calls.get(self.name, ())}
        found: list[Edit] = []
        for name in sorted({file for file, _ in places}):
            script = Script(name, ast.parse(read_script(os.path.join(start.folder, name))))
            for one in self.matches(script, sites):
                found += one.edits if (name, one.node.lineno) in places else ()
        return list({repr(edit): edit for edit in found}.values())
