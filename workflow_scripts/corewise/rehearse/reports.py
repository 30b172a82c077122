"""Puts what a rehearsed command's processes have told into one record."""

from collections import Counter
from dataclasses import replace

from corewise.measure.command import CommandProcess
from corewise.processes import failures
from corewise.records.inspection import Frame
from corewise.records.rehearsal import (
    BACKWARD_PASSES,
    INFERENCE,
    START_UP,
    CutLoop,
    Cuts,
    JobPart,
    Rehearsal,
    Sample,
)
from corewise.records.work import Work
from corewise.system.source_code import SourceCode

# A value of fewer than eight characters is not taken for a secret anywhere.
LEAST_SECRET_NUMBER = 10**7
NO_MODEL = "it ran no model and printed no step in a Python process that could be followed"


def joined(copy: CommandProcess, cuts: Cuts, wall_s: float) -> Rehearsal:
    """Of all the command's processes, such as one that trains and then one that tests."""
    told, work = copy.events.told("rehearsal"), copy.program.work
    if not told:
        return Rehearsal(NO_MODEL)
    if cuts.sample and not any(one["is_sampled"] for one in told):
        return Rehearsal(f"it has no list named {cuts.sample[0]} to shorten", is_out_of_time=True)
    counts = dict(sum((Counter(one["counts"]) for one in told), Counter()))
    if work.profile.sites and work.profile.sites.has_backward and BACKWARD_PASSES not in counts:
        return Rehearsal("it never came to its training")
    imports_s = told[0]["imports_s"]
    measured = [JobPart(**part) for one in told for part in one["parts"]]
    unseen_s = max(0.0, wall_s - sum(copy.events.told("rehearsed_s")))
    if cuts.sample:
        _, length, kept = cuts.sample
        active_s = sum(one["active_s"] for one in told)
        measured = [JobPart(INFERENCE, INFERENCE, "", length, active_s * length / kept)]
        unseen_s = wall_s - active_s
    if cuts.imports_s is not None:
        unseen_s += cuts.imports_s - imports_s
    parts: dict[str, JobPart] = {}
    for part in (JobPart(START_UP, START_UP, "", 1, unseen_s), *measured):
        before_s = parts[part.key].seconds if part.key in parts else 0.0
        parts[part.key] = replace(part, seconds=before_s + part.seconds)
    source = SourceCode(work.folder, lambda text: failures.without_secrets(text, work))

    def named(place: str) -> str:
        return str(_frame(source, place) or "")

    def finished(part: JobPart) -> JobPart:
        return replace(part, place=named(part.place), frame=_frame(source, part.place))

    samples = [Sample(**sample) for one in told for sample in one["samples"]]
    loops = [CutLoop(**loop) for one in told for loop in one["loops"]]
    files = {failures.without_secrets(name, work) for one in told for name in one["files"]}
    return Rehearsal(
        cuts=cuts,
        parts=list(map(finished, parts.values())),
        loops=[
            replace(one, place=named(one.place), exit_place=named(one.exit_place)) for one in loops
        ],
        samples=[one for one in samples if not _is_secret(one, work)],
        counts=counts,
        files=sorted(files),
        models=told[0]["models"],
        draws=sorted({draw for one in told for draw in one["draws"]}),
        precision=max(one["precision"] for one in told),
        threads=sum(one["threads"] for one in told),
        repeated_calls=sum(one["repeated_calls"] for one in told),
        imports_s=imports_s,
        ran_s=wall_s - imports_s,
    )


def _is_secret(sample: Sample, work: Work) -> bool:
    """A key or a password may be all digits."""
    if sample.kind not in ("print", "written"):
        return False
    large = (f"{number:.0f}" for number in sample.numbers if abs(number) >= LEAST_SECRET_NUMBER)
    return any(failures.without_secrets(digits, work) != digits for digits in large)


def _frame(source: SourceCode, place: str) -> Frame | None:
    path, _, line = place.rpartition(":")
    return source.frame(path, int(line)) if path else None
