"""`nn.MultiheadAttention` returns its weights by default, which rules out its fast kernel."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
from collections.abc import Callable, Sequence
from typing import Any

from corewise.records.edits import Edit, SetKeywords
from corewise.records.errors import SkipError
from corewise.records.fix import Lines
from corewise.records.sites import Sites
from corewise.changes.base import Seen, Setting, Situation, Start

# The survey notes each line under this, followed by the name that the line calls the layer by.
NOTED = "need_weights "
# Given by position, `need_weights` comes after so many arguments.
BEFORE_IT = 4
PASSES_CALLS_ON = ("torch.nn.modules.module", "corewise.")


class NeedWeights(Setting):
    about = "With false, calls of nn.MultiheadAttention that drop its weights do not compute them."
    values = "flag"
    default = True
    rank = 4
    relieves = ("attention_weights",)
    not_for_functions = "pass need_weights=False in the model's own code"

    def __init__(self) -> None:
        self.changed_calls: int | None = None

    def on_survey(self, torch: Any, note: Callable[[str], None]) -> None:
        _at_needless_calls(torch, lambda callee, _: note(NOTED + callee))

    def on_torch(self, value: bool, torch: Any) -> None:
        def spare(_: str, keywords: dict[str, Any]) -> None:
            keywords["need_weights"] = False
            self.changed_calls = (self.changed_calls or 0) + 1

        self.changed_calls = 0
        _at_needless_calls(torch, spare)

    def shows(self, value: bool, seen: Seen) -> bool:
        if self.changed_calls == 0:
            raise SkipError("no line of its own drops the weights of an nn.MultiheadAttention")
        return True

    def trials(self, situation: Situation) -> Sequence[bool]:
        sites = situation.profile.sites
        return [False] if sites and any(name.startswith(NOTED) for name in sites.calls) else []

    def phrase(self, value: bool) -> str:
        return "need_weights=False"

    def lines(self, value: bool, shape: str | None) -> Lines:
        return Lines(
            at_call=("# Pass need_weights=False where the attention weights are dropped.",)
        )

    def edits(self, value: bool, start: Start, sites: Sites) -> Sequence[Edit]:
        return [
            SetKeywords(site, name.removeprefix(NOTED), {"need_weights": "False"})
            for name, found in sites.calls.items()
            if name.startswith(NOTED)
            for site in found
        ]


def _at_needless_calls(torch: Any, action: Callable[[str, dict[str, Any]], None]) -> None:
    """`action` gets the name that the layer is called by, and the call's keywords."""
    kind = torch.nn.MultiheadAttention
    plain = kind.forward

    @functools.wraps(plain)
    def forward(layer: Any, *args: Any, **keywords: Any) -> Any:
        # With dropout the fast kernel is not used on a CPU, and would draw other masks.
        has_dropout = layer.training and layer.dropout
        if "need_weights" not in keywords and len(args) <= BEFORE_IT and not has_dropout:
            frame: Any = sys._getframe(1)
            while frame.f_globals.get("__name__", "").startswith(PASSES_CALLS_ON):
                frame = frame.f_back
            if callee := _drops_weights(frame.f_code.co_filename, frame.f_lineno):
                action(callee, keywords)
        return plain(layer, *args, **keywords)

    kind.forward = forward


@functools.cache
def _drops_weights(path: str, line: int) -> str:
    """The name that is called, if the line is like `out, _ = layer(...)` or `layer(...)[0]`."""
    if "-packages/" in path:
        return ""
    for node in ast.walk(ast.parse("".join(linecache.getlines(path)))):
        is_first_taken = isinstance(node, ast.Subscript) and ast.unparse(node.slice) == "0"
        is_unpacked = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).rstrip(
            ")"
        ).endswith(", _")
        call = getattr(node, "value", None) if is_first_taken or is_unpacked else None
        if isinstance(call, ast.Call) and call.lineno <= line <= (call.end_lineno or 0):
            return str(getattr(call.func, "attr", "") or getattr(call.func, "id", ""))
    return ""


SETTING = NeedWeights()
