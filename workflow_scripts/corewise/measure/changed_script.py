"""What the hook has told of a script's changes."""

from dataclasses import replace

from corewise.measure.command_copy import Copy
from corewise.measure.fingerprint import hash_file
from corewise.records.changes import FirstStep, Piece
from corewise.records.errors import SkipError
from corewise.records.exports import ExportUse
from corewise.records.rounds import SideRecord
from corewise.records.sites import NOT_SHARDED
from corewise.system.source_code import SourceCode


def check_shards(copy: Copy) -> None:
    """Raises `SkipError` if new loader workers gave the same first batch."""
    marks: dict[tuple[str, str], set[int]] = {}
    for dataset, worker, mark in copy.events.told("first_batch") if _is_resharded(copy) else ():
        if worker is not None:
            marks.setdefault((dataset, mark), set()).add(worker)
    if any(len(workers) > 1 for workers in marks.values()):
        raise SkipError(NOT_SHARDED, copy.launch.side)


def first_step(copy: Copy, pid: int | None) -> FirstStep | None:
    told = copy.events.told("first_step", pid)
    if not told:
        return None
    pieces = [Piece(**piece) for piece in told[0]["pieces"]]
    draws = sorted(set(copy.events.told("draws")))
    return FirstStep(pieces, told[0]["precision"], draws, _is_resharded(copy))


def with_changes(record: SideRecord, copy: Copy, pid: int | None) -> SideRecord:
    launch, events = copy.launch, copy.events
    if any(events.told("is_overruling", pid)):
        record = replace(record, read_back=replace(record.read_back, overrides=["torch"]))
    if exports := events.told("exports", pid):
        record = replace(record, exports=[ExportUse(**use) for use in exports[-1]])
    if launch.patched is None:
        return record
    source = SourceCode(launch.work.folder)
    return replace(
        record,
        patch=launch.patched.patch,
        code={source.name(path): hash_file(path) for path in sorted(events.files())},
    )


def _is_resharded(copy: Copy) -> bool:
    count, sites = copy.launch.changes.loader_workers, copy.launch.work.profile.sites
    if count is None:
        return False
    if sites:
        return sites.loaders[0].is_iterable and sites.loaders[0].workers != count
    return bool(copy.events.told("first_batch"))
