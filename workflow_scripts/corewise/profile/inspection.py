"""Lays sampled stacks, CPU time and the observers' notes over one window of time."""

import bisect
import functools
import itertools
import re
from dataclasses import replace

from corewise.processes import failures
from corewise.profile.mentions import mentions
from corewise.profile.notes import Notes
from corewise.profile.py_spy import Call, Trace
from corewise.profile.sampler import Sampler
from corewise.records.inspection import UNSEEN, Frame, Inspection, Track
from corewise.records.work import Work
from corewise.steps.sources import between
from corewise.system.source_code import SourceCode

# A little finer than the samples.
TICK_S = 0.005
MOST_TICKS = 1000
MOST_TRACKS = 24
# Time under these files is what watching costs. Our other frames only pass a call on.
OBSERVERS = (
    *("corewise/worker/own_code.py", "corewise/worker/script/tracker.py"),
    *("corewise/worker/script/lines.py", "corewise/worker/script/reporter.py"),
    *("corewise/worker/observers/inputs.py", "corewise/worker/script/datasets.py"),
)
NOTES = re.compile("/observers/|/site_log.py")
OBSERVING = ("write", "_called", "_audit", "_note", "_look", "_on_made")
# A forked process has its parent's frames below this one.
CHILD_BEGINS = ("multiprocessing/process.py", "_bootstrap")
# A profile of this long shows the operators, and is read back within a second.
PROFILED_S = 0.1
MOST_PROFILED_STEPS = 30
REPLAYED_S = 0.6
LEAST_REPLAYED_STEPS = 2
# With a shorter wait, and no workers to take cores from the model, there is nothing to learn.
REPLAY_FROM = 0.15


def source_of(work: Work) -> SourceCode:
    return SourceCode(work.folder, functools.partial(failures.without_secrets, work=work))


def examination(step_s: float, replays: bool) -> dict[str, int]:
    """The arguments of `Inspector.examine`."""
    replayed = max(LEAST_REPLAYED_STEPS, round(REPLAYED_S / step_s))
    return {
        "profiled_steps": max(1, min(MOST_PROFILED_STEPS, int(PROFILED_S / step_s))),
        "replayed_steps": replayed if replays else 0,
    }


def of_stacks(sampler: Sampler, source: SourceCode, began: float, ended: float) -> Inspection:
    traces = sorted(sampler.traces, key=lambda one: (one.pid != sampler.main, not one.is_main))
    if not traces:
        return Inspection(refusal=sampler.refusal)
    began, ended = max(began, traces[0].times[0]), min(ended, traces[0].times[-1])
    if ended <= began:
        return Inspection()
    count = min(MOST_TICKS, 1 + int((ended - began) / TICK_S))
    edges = [began + (ended - began) * at / count for at in range(count + 1)]
    frames: dict[Frame, int] = {}
    stacks: dict[tuple[int, ...], int] = {}

    @functools.cache
    def index_of(calls: tuple[Call, ...]) -> int:
        kept = _without_ours([source.frame(*call) for call in calls]) if calls else None
        if kept is None:
            return UNSEEN
        return stacks.setdefault(
            tuple(frames.setdefault(one, len(frames)) for one in kept), len(stacks)
        )

    pids = list(dict.fromkeys(trace.pid for trace in traces))
    tracks = [
        Track(pids.index(trace.pid), [index_of(_stack_at(trace, at)) for at in edges[:-1]])
        for trace in traces[:MOST_TRACKS]
    ]
    cpu_s = [between(at, sampler.times, sampler.cpu_s) for at in edges]
    tick_s = sampler.free_share(began, ended) * (ended - began) / count
    return Inspection(
        window_s=ended - began,
        frames=list(frames),
        stacks=list(map(list, stacks)),
        tracks=[one for one in tracks if one is tracks[0] or set(one.stacks) != {UNSEEN}],
        cores=[round((after - before) / tick_s, 2) for before, after in itertools.pairwise(cpu_s)],
        refusal=sampler.refusal,
    )


def of_own_run(sampler: Sampler, notes: Notes, began: float, ended: float) -> Inspection:
    notes.read_new()
    sightings = notes.sightings(sampler.main, began, ended)
    padded = [one.positions for one in sightings.models if one.spare_columns] if sightings else []
    return replace(
        of_stacks(sampler, notes.source, began, ended),
        operators=notes.operators(),
        peak=notes.peak(),
        sightings=sightings,
        mentions=mentions(notes.source, notes.files, max(padded, default=0)),
    )


def _stack_at(trace: Trace, moment: float) -> tuple[Call, ...]:
    at = bisect.bisect_right(trace.times, moment)
    return trace.stacks[at - 1] if at else ()


def _without_ours(frames: list[Frame]) -> list[Frame] | None:
    """None for the observers' own time."""
    starts = [at for at, one in enumerate(frames) if (one.file, one.function) == CHILD_BEGINS]
    frames = frames[max(starts, default=0) :]
    ours = [one for one in frames if one.file.startswith("corewise/") and not one.is_own]
    for one in ours:
        if one.file in OBSERVERS or (NOTES.search(one.file) and one.function in OBSERVING):
            return None
    return [one for one in frames if one not in ours and "runpy" not in one.file]
