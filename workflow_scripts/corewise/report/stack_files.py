"""The inspections as a table, and as stacks in speedscope's format."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from corewise.analyse.study import Study
from corewise.profile.stacks import PHASES
from corewise.profile.time_use import Part
from corewise.records.inspection import UNSEEN, file_and_line
from corewise.report import words
from corewise.report.tables import REAL, TEXT, WHOLE, as_table

PROFILE = {
    **dict.fromkeys(("machine", "workload", "params", "kind", "phase", "file"), TEXT),
    **dict.fromkeys(("cell", "line"), WHOLE),
    **dict.fromkeys(("function", "text", "operator", "within", "shapes", "dtype"), TEXT),
    **dict.fromkeys(("share", "seconds", "cores_busy", "each_s"), REAL),
}


def profile(studies: Iterable[Study]) -> Any:
    rows = (
        {"machine": study.machine.label, "workload": work.name, "params": work.params, **row}
        for study in studies
        for work in [study.work]
        for row in (*_line_rows(study), *_operator_rows(study))
    )
    return as_table(rows, PROFILE)


def _line_rows(study: Study) -> Iterator[dict[str, Any]]:
    """With a row for the time of each phase that is under no line of the user's."""
    time = study.time_use
    for phase in PHASES:
        part = time.whole.phase(phase)
        unplaced: Part = part.where(lambda stack: stack.line is None)
        found = [
            (vars(one.frame) | file_and_line(one.frame), one.share, one.cores_busy)
            for one in part.lines
        ]
        found += [({}, unplaced.share, unplaced.cores_busy)] if unplaced.moments else []
        for place, share, cores_busy in found:
            figures = {"share": share, "cores_busy": cores_busy}
            seconds = share * time.inspection.window_s
            yield {"kind": "line", "phase": phase, **place, **figures, "seconds": seconds}


def _operator_rows(study: Study) -> Iterator[dict[str, Any]]:
    inspection = study.time_use.inspection
    for one in inspection.operators:
        seconds = one.share * inspection.window_s
        yield {"kind": "operator", "operator": one.name, **vars(one), "seconds": seconds}


def speedscope(studies: Iterable[Study]) -> dict[str, Any]:
    """A profile for each thread, in the order of time."""
    frames: list[dict[str, Any]] = []
    profiles = []
    for study in studies:
        found, first = study.time_use.inspection, len(frames)
        frames += [
            {"name": f"{one.function} ({one})", "file": one.file, "line": one.shown_line}
            for one in found.frames
        ]
        for number, track in enumerate(found.tracks):
            runs = [(stack, len(list(same))) for stack, same in itertools.groupby(track.stacks)]
            stacks = [[] if stack == UNSEEN else found.stacks[stack] for stack, _ in runs]
            thread = f"process {track.process}, thread {number}" if number else "main thread"
            profiles.append(
                {
                    "type": "sampled",
                    "name": f"{words.title(study.work)}: {thread}",
                    "unit": "seconds",
                    "startValue": 0,
                    "endValue": found.window_s,
                    "samples": [[first + at for at in stack] for stack in stacks],
                    "weights": [ticks * found.window_s / len(track.stacks) for _, ticks in runs],
                }
            )
    return {
        "exporter": "corewise",
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": frames},
        "profiles": profiles,
    }
