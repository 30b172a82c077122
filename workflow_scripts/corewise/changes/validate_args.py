"""torch.distributions checks its parameters and its samples at every call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    callee,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import AtTop
from corewise.records.sites import Sites

LINE = "torch.distributions.Distribution.set_default_validate_args(False)"


class ValidateArgs(Rewriting):
    about = "Turn off the checks that torch.distributions makes at every call."
    words = "no argument checks in torch.distributions"

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        kind = torch.distributions.Distribution
        plain = kind.__init__

        @functools.wraps(plain)
        def make(distribution: Any, *args: Any, **keywords: Any) -> None:
            plain(distribution, *args, **keywords)
            if distribution._validate_args:
                note(self.noted)

        kind.__init__ = make

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for call in script.calls():
            if callee(call)[:1].isupper() and self.was_noted(call, script, sites):
                yield Match(call, "Pass `validate_args=False`.", [AtTop((LINE,))])


SETTING = ValidateArgs()
