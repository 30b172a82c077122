"""A tokenizer that pads to a fixed length, where the longest text of the batch would do."""

from __future__ import annotations

from collections.abc import Iterator

from corewise.changes.base import Odds
from corewise.changes.patterns import (
    Script,
    keyword,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.sites import Sites


class PadToLongest(Rewriting):
    about = "Have a tokenizer pad to each batch's longest text, and not to a fixed length."
    words = "pad to the batch's longest text"
    odds = Odds.LIKELY  # items that are padded one by one can no longer be stacked
    relieves = ("padding",)
    is_where_time_goes = False

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for call in script.calls():
            value = keyword(call, "padding")
            is_for_one_item = getattr(script.scope(call), "name", "") == "__getitem__"
            if value and text(value) == "'max_length'" and not is_for_one_item:
                edit = script.replace(value, "True")
                yield Match(
                    value, "Pass `padding=True`, and put texts of like length together.", [edit]
                )


SETTING = PadToLongest()
