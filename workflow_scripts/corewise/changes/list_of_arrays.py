"""`torch.tensor` reads a list of arrays number by number."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    callee,
    names,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD
from corewise.records.sites import Sites

MAKERS = ("tensor", "as_tensor", "Tensor", "FloatTensor", "LongTensor")


class ListOfArrays(Rewriting):
    about = "Make one NumPy array of a list of arrays before it becomes a tensor."
    words = "np.array before torch.tensor"
    relieves = ("slow_conversion",)

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        def watch(name: str) -> None:
            plain = getattr(torch, name)

            @functools.wraps(plain)
            def make(*args: Any, **keywords: Any) -> Any:
                items = args[0] if args and type(args[0]) in (list, tuple) else ()
                if items and type(items[0]).__name__ == "ndarray":
                    note(self.noted)
                return plain(*args, **keywords)

            setattr(torch, name, make)

        watch("tensor")
        watch("as_tensor")

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        numpy = "np" if "np" in names(script.tree) else "numpy"
        for call in script.calls():
            if text(call.func) not in (f"torch.{name}" for name in MAKERS) or not call.args:
                continue
            # A class cannot be watched, but an array does no harm to what these are given.
            is_class = callee(call)[0].isupper() and isinstance(call.args[0], ast.ListComp)
            if is_class or self.was_noted(call, script, sites):
                imports = [] if numpy == "np" else [numpy]
                edit = script.replace(call.args[0], f"{numpy}.array({OLD})", *imports)
                yield Match(call, f"Pass it `{numpy}.array({text(call.args[0])})`.", [edit])


SETTING = ListOfArrays()
