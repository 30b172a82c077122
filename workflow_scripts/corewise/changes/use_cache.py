"""With `use_cache=False`, transformers computes the whole text again for each new token."""

from __future__ import annotations

from collections.abc import Iterator

from corewise.changes.patterns import (
    Script,
    callee,
    keyword,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import SetKeywords
from corewise.records.sites import Site, Sites


class UseCache(Rewriting):
    about = "Pass use_cache=True where a script's generate call turns the cache off."
    words = "use_cache=True"
    relieves = ("recomputed_prefix",)

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        for call in script.calls():
            value = keyword(call, "use_cache")
            if callee(call) == "generate" and value and text(value) == "False":
                edit = SetKeywords(
                    Site(script.name, call.lineno), "generate", {"use_cache": "True"}
                )
                yield Match(call, "Pass `use_cache=True`.", [edit])


SETTING = UseCache()
