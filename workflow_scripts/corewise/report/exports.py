"""The words for a model that a runtime runs, and the file that is handed over."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from corewise.analyse.study import Outcome
from corewise.changes.runtime import lines_for_file
from corewise.records.exports import ExportUse
from corewise.report import words


@dataclass(frozen=True)
class HandedExport:
    use: ExportUse
    path: str
    lines: str
    """Python that runs the file with neither torch nor corewise."""

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self.use), "file": self.path, "lines": self.lines}


def handed(outcome: Outcome, results: str) -> list[HandedExport]:
    found = []
    for use in outcome.own.exports:
        path = os.path.join(results, f"exported-{use.file}")
        found.append(HandedExport(use, path, lines_for_file(use, path)))
    return found


def cost(outcome: Outcome) -> str:
    """Empty if nothing is exported."""
    seconds = sum(use.export_s for use in outcome.own.exports)
    if not seconds:
        return ""
    peak_mb = max(use.export_peak_mb for use in outcome.own.exports)
    memory = f" with a peak of at least {peak_mb:,.0f} MiB" if peak_mb else ""
    return f"the first run exports the model in {words.duration(seconds)}{memory}"


def notes(outcome: Outcome) -> Iterator[str]:
    for use in outcome.own.records[-1].exports:
        if not use.file:
            yield _refusal(use)
            continue
        spinning = {True: ", which spin when idle", False: ", which sleep when idle", None: ""}
        threads = words.count(use.threads, "thread")
        threads += spinning[use.spins] if use.threads > 1 else ""
        said = f"{use.runtime} {use.version} runs {use.part} in {use.precision} on {threads}."
        if use.refusal:
            said += f" {_refusal(use)}"
        if use.left_to_torch:
            said += f" {_calls_left(use)}."
        yield said


def row_notes(outcome: Outcome) -> list[str]:
    return [_calls_left(use) for use in outcome.own.records[-1].exports if use.left_to_torch]


def refusals(outcomes: Iterable[Outcome]) -> list[str]:
    """Each once, since all that run in a runtime share an export."""
    uses = [use for one in outcomes if one.ok for use in one.own.records[-1].exports]
    return list(dict.fromkeys(_refusal(use) for use in uses if use.refusal))


def _refusal(use: ExportUse) -> str:
    if not use.file:
        return f"{use.model} stays in torch: {use.refusal}."
    return (
        f"Only {use.part} is exported, which has {use.share:.0%} of the weights; the rest of "
        f"{use.model} stays in torch, since {use.refusal}."
    )


def _calls_left(use: ExportUse) -> str:
    left = sum(use.left_to_torch.values())
    return f"{left:,} of {use.calls:,} calls went to torch: {'; '.join(use.left_to_torch)}"
