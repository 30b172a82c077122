"""Runs a script to its last line with its long loops cut short."""

import contextlib
import json
import select
import time
from collections import Counter
from dataclasses import asdict, replace

from corewise.measure.command_copy import Copy
from corewise.measure.launch import OFFLINE, QUIET_TRACKERS, Launch
from corewise.processes import failures
from corewise.processes.log import Log
from corewise.processes.view import View
from corewise.records.errors import RefusalError
from corewise.records.inspection import Frame
from corewise.records.orders import Order
from corewise.records.rehearsal import (
    ONLY_TRAINING,
    START_UP,
    CutLoop,
    Cuts,
    JobPart,
    Rehearsal,
    Sample,
)
from corewise.records.work import Work
from corewise.system.pausing import raise_if_paused
from corewise.system.source_code import SourceCode

# A value of fewer than eight characters is not taken for a secret anywhere.
LEAST_SECRET_NUMBER = 10**7
NO_MODEL = "it ran no model and printed no step in a Python process that could be followed"


def rehearse(launch: Launch, order: Order, number: int, log: Log) -> Rehearsal:
    """Whatever the script does, this returns; a failure is part of the result."""
    launch = _sealed(launch)
    limit_s = order.timeout or launch.work.timeout
    if order.cuts:
        nudge = number if order.stage == "nudge" else 0
        return _attempt(launch, log, limit_s, Cuts(**json.loads(order.cuts)), False, nudge)
    for level in range(ONLY_TRAINING + 1):
        found = _attempt(launch, log if not level else Log(), limit_s, Cuts(level), True, 0)
        if not found.failure or found.is_out_of_time or found.failure == NO_MODEL:
            break
    return found


def _sealed(launch: Launch) -> Launch:
    """A cut run would save or upload a model that is barely trained, whatever the config allows."""
    work = replace(launch.work, private=True, network=False)
    env = {"PYTHONHASHSEED": "0", **launch.env, **QUIET_TRACKERS, **OFFLINE}
    view = View.of(work.folder, env, launch.cache)
    return replace(launch, work=work, env=env, view=view, checks=False, is_seeded=False)


def _attempt(
    launch: Launch, log: Log, limit_s: float, cuts: Cuts, is_first: bool, nudge: int
) -> Rehearsal:
    asked = {"cuts": asdict(cuts), "is_first": is_first, "nudge": nudge}
    try:
        with contextlib.closing(Copy(launch, 0, log, kinds=[], rehearsal=asked)) as copy:
            deadline = time.monotonic() + limit_s
            while not copy.ending and (left_s := deadline - time.monotonic()) > 0:
                for fd in select.select(copy.descriptors, [], [], left_s)[0]:
                    copy.read(fd)
                raise_if_paused()
    except RefusalError as error:
        reason, tail = failures.describe(error, log.text(), launch.work)
        last_line = tail.strip().rpartition("\n")[2]
        is_said = not last_line or last_line in reason or log.refused
        return Rehearsal(reason if is_said else f"{reason} ({last_line})")
    if copy.ending is None:
        return Rehearsal(f"it had not ended after {limit_s:.0f} s", is_out_of_time=True)
    return _joined(copy, copy.ending.ended - copy.ending.started, cuts.level)


def _joined(copy: Copy, wall_s: float, level: int) -> Rehearsal:
    """Of all the command's processes, such as one that trains and then one that tests."""
    told, work = copy.events.told("rehearsal"), copy.launch.work
    if not told:
        return Rehearsal(NO_MODEL)
    parts: dict[str, JobPart] = {}
    unseen_s = max(0.0, wall_s - sum(copy.events.told("rehearsed_s")))
    unseen = JobPart(START_UP, START_UP, "", 1, unseen_s)
    for part in (unseen, *(JobPart(**part) for one in told for part in one["parts"])):
        before_s = parts[part.key].seconds if part.key in parts else 0.0
        parts[part.key] = replace(part, seconds=before_s + part.seconds)
    files = {name for one in told for name in one["files"]}
    source = SourceCode(work.folder, lambda text: failures.without_secrets(text, work))

    def named(place: str) -> str:
        return str(_frame(source, place) or "")

    def finished(part: JobPart) -> JobPart:
        return replace(part, place=named(part.place), frame=_frame(source, part.place))

    samples = [Sample(**sample) for one in told for sample in one["samples"]]
    loops = [CutLoop(**loop) for one in told for loop in one["loops"]]
    return Rehearsal(
        cuts=Cuts(level, {key: n for one in told for key, n in one["cuts"]["limits"].items()}),
        parts=list(map(finished, parts.values())),
        loops=[
            replace(one, place=named(one.place), exit_place=named(one.exit_place)) for one in loops
        ],
        samples=[one for one in samples if not _is_secret(one, work)],
        counts=dict(sum((Counter(one["counts"]) for one in told), Counter())),
        files=sorted(failures.without_secrets(name, work) for name in files),
    )


def _is_secret(sample: Sample, work: Work) -> bool:
    """A key or a password may be all digits."""
    if sample.kind != "print" or abs(sample.numbers[0]) < LEAST_SECRET_NUMBER:
        return False
    digits = f"{sample.numbers[0]:.0f}"
    return failures.without_secrets(digits, work) != digits


def _frame(source: SourceCode, place: str) -> Frame | None:
    path, _, line = place.rpartition(":")
    return source.frame(path, int(line)) if path else None
