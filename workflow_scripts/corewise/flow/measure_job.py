"""The timing job: one round of one cell."""

import json
import os

from corewise.flow import ownership, store
from corewise.flow.folders import Folders
from corewise.measure import fingerprint
from corewise.measure.exclusive import machine_to_ourselves
from corewise.measure.machine import read_host
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison, Target
from corewise.records.machine import Machine
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.records.work import Work
from corewise.targets import target_of


def _foregone(
    folders: Folders, work: Work, order: Order, number: int, machine: Machine
) -> Round | None:
    """A round that need not run, because we know how it would end."""
    for path in folders.round(order.id, number).parent.glob("[0-9]*.json"):
        other = json.loads(store.round_body(path))
        if other["status"] != "ok":
            return Round(
                number, machine, other["status"], other["reason"], log_tail=other["log_tail"]
            )
    failure = work.interpreters[order.cell.python].profile.failure or work.profile.failure
    # A cluster node may have the memory or the files that the submitting machine lacked.
    if failure and "SLURM_JOB_ID" not in os.environ:
        reason, _, log_tail = failure.partition("\n")
        return Round(number, machine, "failed", reason, log_tail=log_tail)
    return None


def _edited(work: Work) -> str | None:
    """A round of new code must not be filed under the old code's hash."""
    for name, mark in work.files.items():
        is_source = name.endswith(fingerprint.SOURCE_SUFFIXES)
        if is_source and fingerprint.hash_file(os.path.join(work.folder, name)) != mark:
            return f"{os.path.basename(name)} was changed during the run; run again to measure it"
    return None


def _named_stamps(target: Target) -> dict[str, int]:
    return fingerprint.stamps(target.work.folder, target.named_files())


def _note_outputs(folders: Folders, target: Target, before: dict[str, int]) -> None:
    """`--out model.pt` is named in a command, but must not make every run look stale."""
    after = _named_stamps(target)
    # An output is written by every job, so an input that was merely edited drops out at the next.
    written = [
        name
        for name in sorted(after)
        if after[name] != before.get(name) and not name.endswith(fingerprint.SOURCE_SUFFIXES)
    ]
    path = folders.written_by(target.label)
    if written != store.read_json(path, []):
        store.write_json(path, written)


def measure(folders: Folders, order_id: str, round_number: str) -> None:
    work, order = store.read_order_file(folders, order_id)
    number = int(round_number)
    host = read_host(executable=work.interpreters[order.cell.python].executable)
    path, log = folders.round(order_id, number), ""
    record = _foregone(folders, work, order, number, host.machine)
    if record is None:
        target = target_of(work)
        stamps = _named_stamps(target)
        with machine_to_ourselves():
            supervisor = Supervisor(Comparison.of(target, order), number, host, folders.caches)
            record, log = supervisor.measure(), supervisor.log_text()
        if record.status == "ok":
            _note_outputs(folders, target, stamps)
        if reason := _edited(work):
            record = Round(number, host.machine, "failed", reason)
    # The workload may have written there, and Snakemake deletes a rule's outputs before it runs.
    ownership.check(folders)
    path.with_suffix(".log").unlink(missing_ok=True)
    store.write_round(path, record)
    if log:
        store.write_text(path.with_suffix(".log"), log)
