"""Notes where modules are made and cast, and what the outermost ones are called with."""

from __future__ import annotations

import contextlib
import time
import weakref
from dataclasses import dataclass, field
from typing import Any

from corewise.runtimes.ambient import has_autocast
from corewise.worker import events
from corewise.worker.observers import inputs
from corewise.worker.observers.notebook import Line, Notebook, as_json, here
from corewise.worker.own_code import own_lines

# Looking at a call's inputs takes a fraction of a millisecond, so only some calls get that.
FIRST_LOOKS = 8
LOOK_EVERY_S = 0.1


@dataclass
class CallSite:
    """A kind of module, as called from one line."""

    name: str
    callers: list[tuple[str, int]]
    module: Any
    """A weak reference to the one that was called last."""
    called_at: float = 0.0
    seconds: float = 0.0
    calls: int = 0
    looked_at: float = 0.0
    paddings: list[inputs.Padding] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    """Fields of `ModelUse`."""
    tokens: Any = None
    """Its input when it was last looked at."""
    last_call: Any = None
    """The module and its arguments, while they are being kept."""


class Modules:
    def __init__(self, notebook: Notebook, torch: Any) -> None:
        self.notebook, self.torch = notebook, torch
        self.sites: dict[tuple[str, Line], CallSite] = {}
        self.lines: dict[tuple[str, int], tuple[Any, Line]] = {}
        """Where each module was `made` or `cast`. Kept apart from it, since it may be saved."""
        self.keeps_calls = self.is_off = self.detects_anomalies = False
        notebook.chapters["models"] = self._read
        notebook.chapters["detects_anomalies"] = lambda: self.detects_anomalies
        events.NEW_MODULE.note(lambda _, module, /, *__, **___: self._note("made", module))
        events.CAST.note(self._on_cast)
        events.MODEL_CALL.around(self._call)

    def line_where(self, what: str, module: Any) -> Line:
        known, line = self.lines.get((what, id(module)), (None, None))
        return line if known and known() is module else None

    def _note(self, what: str, module: Any) -> None:
        self.lines[what, id(module)] = weakref.ref(module), here()

    def _on_cast(self, module: Any, _: Any, *args: Any, **kwargs: Any) -> None:
        given = [*args, *kwargs.values()]
        names_dtype = not given or any(isinstance(one, self.torch.dtype) for one in given)
        if names_dtype and next(module.parameters()).dtype != self.torch.float32:
            self._note("cast", module)

    def _call(self, call: events.Listener, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        began = time.monotonic()
        output = call(module, *args, **kwargs)
        if not self.is_off:
            with contextlib.suppress(Exception):  # inputs and outputs may be anything
                self._called(module, args, kwargs, output, began)
        return output

    def _called(self, module: Any, args: Any, kwargs: Any, output: Any, began: float) -> None:
        now, key = time.monotonic(), (type(module).__name__, here())
        if key not in self.sites:
            self.sites[key] = CallSite(key[0], list(own_lines())[::-1], None)
        site = self.sites[key]
        site.module, site.called_at = weakref.ref(module), now
        site.seconds, site.calls = site.seconds + now - began, site.calls + 1
        if self.keeps_calls:
            site.last_call = module, args, kwargs
        elif len(site.paddings) < FIRST_LOOKS or now - site.looked_at > LOOK_EVERY_S:
            self._look(site, module, args, kwargs, output)
            self.notebook.write_if_due()

    def _look(self, site: CallSite, module: Any, args: Any, kwargs: Any, output: Any) -> None:
        torch, facts = self.torch, site.facts
        site.looked_at = time.monotonic()
        site.paddings.append(inputs.Padding())
        self.detects_anomalies = torch.is_anomaly_enabled()
        facts["made"] = as_json(self.line_where("made", module))
        facts["cast"] = as_json(self.line_where("cast", module))
        facts["has_autocast"] = has_autocast(torch)
        facts["is_in_eval"] = not module.training
        facts["keeps_graph"] = any(one.requires_grad for one in inputs.tensors_in(torch, output))
        first = inputs.tensors_in(torch, (args, kwargs))[0]
        facts["samples"] = max(facts.get("samples", 0), inputs.sample_count(first, module))
        facts["pixels"] = inputs.pixel_count(first)
        facts["positions"] = int(first.shape[1]) if first.ndim > 1 else 0
        if first.ndim == 2 and not first.is_floating_point():
            is_longer = site.tokens is not None and first.shape[1] == site.tokens.shape[1] + 1
            facts["adds_a_token"] = facts.get("adds_a_token") or (
                is_longer and torch.equal(first[:, :-1], site.tokens)
            )
            site.tokens = first.clone()
        site.paddings[-1] = inputs.padding_of(torch, args, kwargs)

    def _read(self) -> list[dict[str, Any]]:
        return [
            {
                "name": site.name,
                "callers": list(map(as_json, site.callers)),
                "called_at": site.called_at,
                "padding": sum(one.share for one in site.paddings) / len(site.paddings),
                "spare_columns": sum(one.spare_columns for one in site.paddings)
                / len(site.paddings),
                **site.facts,
            }
            for site in list(self.sites.values())
            if site.paddings
        ]
