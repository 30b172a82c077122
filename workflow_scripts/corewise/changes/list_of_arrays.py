"""`torch.tensor` reads a list of arrays number by number."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any

from corewise.changes.patterns import (
    Script,
    names,
    text,
)
from corewise.changes.rewriting import Match, Rewriting
from corewise.records.edits import OLD
from corewise.records.sites import Sites

MAKERS = ("tensor", "as_tensor", "Tensor", "FloatTensor", "LongTensor")
# torch says this at the first such call.
WARNING = "list of numpy.ndarrays"


class ListOfArrays(Rewriting):
    about = "Make one NumPy array of a list of arrays before it becomes a tensor."
    words = "np.array before torch.tensor"
    relieves = ("slow_conversion",)

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        show = warnings.showwarning

        def note_and_show(message: Any, *rest: Any, **more: Any) -> None:
            if WARNING in str(message):
                note(self.noted)
            show(message, *rest, **more)

        warnings.showwarning = note_and_show

    def matches(self, script: Script, sites: Sites) -> Iterator[Match]:
        numpy = "np" if "np" in names(script.tree) else "numpy"
        for call in script.calls():
            if text(call.func) not in (f"torch.{name}" for name in MAKERS) or not call.args:
                continue
            if self.was_noted(call, script, sites):
                imports = [] if numpy == "np" else [numpy]
                edit = script.replace(call.args[0], f"{numpy}.array({OLD})", *imports)
                yield Match(call, f"Pass it `{numpy}.array({text(call.args[0])})`.", [edit])


SETTING = ListOfArrays()
