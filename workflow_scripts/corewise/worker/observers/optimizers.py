"""Notes each optimizer: where it was made, and what the gradients look like at its step."""

from __future__ import annotations

import contextlib
import weakref
from dataclasses import dataclass, field
from typing import Any

from corewise.changes.optimizer import usable_options
from corewise.worker import events
from corewise.worker.observers.modules import Modules
from corewise.worker.observers.notebook import Line, Notebook, as_json, here

# By then a second optimizer has stepped as well, and the stacks are not yet counted.
LOOK_AT_STEP = 2


@dataclass
class Known:
    optimizer: Any
    """A weak reference."""
    made: Line
    steps: int = 0
    facts: dict[str, Any] = field(default_factory=dict)
    """Fields of `OptimizerUse`."""


class Optimizers:
    def __init__(self, notebook: Notebook, torch: Any, modules: Modules) -> None:
        self.notebook, self.torch, self.modules = notebook, torch, modules
        self.known: dict[int, Known] = {}
        self.has_backward = False
        notebook.chapters["optimizers"] = self._read
        notebook.chapters["has_backward"] = lambda: self.has_backward
        events.NEW_OPTIMIZER.note(self._made)
        events.after_updates(self._stepped)
        events.BACKWARD.note(self._passed)

    def _made(self, _: Any, optimizer: Any, *__: Any, **___: Any) -> None:
        known = self.known[id(optimizer)] = Known(weakref.ref(optimizer), here())
        known.facts["name"] = type(optimizer).__name__

    def _passed(self, *_: Any, **__: Any) -> None:
        self.has_backward = True
        self.notebook.write_if_due()

    def _stepped(self, optimizer: Any) -> None:
        known = self.known.get(id(optimizer))
        if known is not None:
            known.steps += 1
            if known.steps == LOOK_AT_STEP:
                with contextlib.suppress(Exception):  # its weights may be of any kind
                    self._look(optimizer, known.facts)

    def _look(self, optimizer: Any, facts: dict[str, Any]) -> None:
        held = {id(one): one for one in _weights_of(optimizer) if one.grad is not None}
        facts["weights"] = sum(weight.numel() for weight in held.values())
        facts["options"] = usable_options(optimizer)
        sites = [site for site in self.modules.sites.values() if site.module() is not None]
        layers = {id(layer): layer for site in sites for layer in site.module().modules()}
        kinds = (self.torch.nn.Embedding, self.torch.nn.EmbeddingBag)
        tables = [layer for layer in layers.values() if isinstance(layer, kinds)]
        facts["tables"] = [
            self._table(table) for table in tables if id(table.weight) in held and not table.sparse
        ]
        facts.update(self._strays(sites))

    def _table(self, table: Any) -> dict[str, Any]:
        """One that is tied to the output layer has a gradient in every row."""
        return {
            "made": as_json(self.modules.line_where("made", table)),
            "rows": table.num_embeddings,
            "rows_used": int(table.weight.grad.any(1).sum()),
            "weights": table.weight.numel(),
        }

    def _strays(self, sites: list[Any]) -> dict[str, Any]:
        alive = filter(None, (known.optimizer() for known in self.known.values()))
        held = {id(weight) for optimizer in alive for weight in _weights_of(optimizer)}
        strays, caller = {}, None
        for site in sites:
            weights = [one for one in site.module().parameters() if one.grad is not None]
            own = {id(one): one.numel() for one in weights if id(one) not in held}
            strays.update(own)
            if own and len(own) == len(weights) and site.callers:
                caller = site.callers[-1]
        return {"stray_weights": sum(strays.values()), "stray_caller": as_json(caller)}

    def _read(self) -> list[dict[str, Any]]:
        return [{"made": as_json(one.made), **one.facts} for one in list(self.known.values())]


def _weights_of(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]
