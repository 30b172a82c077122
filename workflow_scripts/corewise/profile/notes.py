"""Reads what the observers in a tree's processes have noted: see `worker.observers.notebook`."""

import contextlib
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from corewise.processes.tree import OWN_FOLDER
from corewise.processes.view import with_real_paths
from corewise.records.inspection import (
    Hint,
    LoaderUse,
    LookupTable,
    ModelUse,
    NeedlessWork,
    Operator,
    OptimizerUse,
    Peak,
    Repeat,
    Sightings,
)
from corewise.system.source_code import SourceCode
from corewise.worker import observers

Page = dict[str, Any]


def observed(env: dict[str, str]) -> dict[str, str]:
    """Variables under which a tree's processes keep notes, in its own folder."""
    asked = {"folder": OWN_FOLDER, "supervisor": os.getpid()}
    return {**env, observers.VARIABLE: json.dumps(asked)}


class Notes:
    def __init__(self, folder: str, source: SourceCode) -> None:
        self.folder, self.source = folder, source
        self.pages: dict[int, list[Page]] = defaultdict(list)
        self.offsets: dict[Path, int] = defaultdict(int)

    def read_new(self) -> None:
        for path in Path(self.folder).glob("notes-*"):
            with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(self.offsets[path])
                whole, newline, _ = file.read().rpartition(b"\n")
                self.offsets[path] += len(whole + newline)
                for line in with_real_paths(whole).splitlines():
                    with contextlib.suppress(ValueError):  # mixed with another thread's
                        page = json.loads(line, object_hook=self._as_frame)
                        self.pages[int(path.name.partition("-")[2])].append(page)

    def latest(self, chapter: str) -> list[Any]:
        """From each process that has it."""
        return [pages[-1][chapter] for pages in self.pages.values() if chapter in pages[-1]]

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.latest("files") for name in names))

    @property
    def imported_at(self) -> float:
        """When any of its processes last imported a module."""
        return float(max(self.latest("imported_at"), default=0.0))

    @property
    def is_examined(self) -> bool:
        return any("is_examined" in page for pages in self.pages.values() for page in pages)

    def operators(self) -> list[Operator]:
        return [Operator(**row) for rows in self.latest("operators")[:1] for row in rows]

    def peak(self) -> Peak | None:
        return next((Peak(**found) for found in self.latest("peak")), None)

    def sightings(self, main: int | None, began: float, ended: float) -> Sightings | None:
        """None if the observers never ran. The times are those of the sampled stacks."""
        if not self.pages:
            return None
        pages = self._of_the_work(main)
        last, (before, after) = pages[-1], _around(pages, began, ended)
        models = [dict(model) for model in last.get("models", [])]
        return Sightings(
            models=[ModelUse(**model) for model in models if model.pop("called_at") >= began],
            optimizers=list(map(_optimizer, last.get("optimizers", []))),
            loaders=[_loader(one, before, after) for one in last.get("loaders", [])],
            repeats=[
                repeat
                for own in self.pages.values()
                for repeat in _repeats(*_around(own, began, ended))
                if own is pages or repeat.kind == "open"
            ],
            hints=[
                Hint(place, self.source.redact(text))
                for text, place in {
                    one["text"]: one["place"] for hints in self.latest("hints") for one in hints
                }.items()
            ],
            needless=[NeedlessWork(**one) for one in last.get("needless", [])],
            has_backward=last.get("has_backward", False),
            detects_anomalies=last.get("detects_anomalies", False),
            decoded_pixels=max(self.latest("decoded_pixels"), default=0),
            replayed_step_s=last.get("replayed_step_s"),
        )

    def _of_the_work(self, main: int | None) -> list[Page]:
        """The main process's, unless it leaves the model to its children."""

        def importance(pid: int) -> tuple[bool, bool]:
            return bool(self.pages[pid][-1].get("models")), pid == main

        return self.pages[max(self.pages, key=importance)]

    def _as_frame(self, value: dict[str, Any]) -> Any:
        return self.source.frame(*value["line_at"]) if "line_at" in value else value


def _around(pages: list[Page], began: float, ended: float) -> tuple[Page, Page]:
    """The first page must not be from the start-up, whose doings would count as repeats."""
    inside = [page for page in pages if page["at"] >= began] or pages[-1:]
    return inside[0], min(inside, key=lambda page: abs(page["at"] - ended))


def _optimizer(noted: dict[str, Any]) -> OptimizerUse:
    tables = [LookupTable(**table) for table in noted.get("tables", [])]
    return OptimizerUse(**{**noted, "tables": tables})


def _loader(noted: dict[str, Any], before: Page, after: Page) -> LoaderUse:
    def items(page: Page) -> int:
        return sum(one["items"] for one in page.get("loaders", []) if one["made"] == noted["made"])

    seconds = after["at"] - before["at"]
    facts = {name: value for name, value in noted.items() if name != "items"}
    return LoaderUse(
        **facts, items_per_s=(items(after) - items(before)) / seconds if seconds else None
    )


def _repeats(before: Page, after: Page) -> list[Repeat]:
    earlier = {(one["kind"], one["place"]): one for one in before["repeats"]}
    found = []
    for one in after["repeats"]:
        was = earlier.get((one["kind"], one["place"]), {"count": 0, "seconds": 0.0})
        if count := one["count"] - was["count"]:
            share = (one["seconds"] - was["seconds"]) / (after["at"] - before["at"])
            found.append(Repeat(one["kind"], one["place"], count, min(1.0, share), one["variety"]))
    return found
