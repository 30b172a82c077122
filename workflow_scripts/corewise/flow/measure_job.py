"""The timing job: one round of one cell."""

import json
import os

from corewise.flow import ownership, store
from corewise.flow.folders import Folders
from corewise.measure import fingerprint
from corewise.measure.exclusive import machine_to_ourselves
from corewise.measure.machine import read_host
from corewise.measure.records import Machine, Round
from corewise.measure.round import Supervisor
from corewise.plan.cells import Order, Work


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


def _note_outputs(folders: Folders, work: Work, before: dict[str, int]) -> None:
    """`--out model.pt` is named in the command, but must not make every run look stale."""
    command = str(work.command)
    after = fingerprint.stamps(work.folder, command)
    # An output is written by every job, so an input that was merely edited drops out at the next.
    written = [
        name
        for name in sorted(after)
        if after[name] != before.get(name) and not name.endswith(fingerprint.SOURCE_SUFFIXES)
    ]
    store.write_json(folders.written_by(command), written)


def measure(folders: Folders, order_id: str, round_number: str) -> None:
    work, order = store.read_ticket(folders, order_id)
    number = int(round_number)
    host = read_host(executable=work.interpreters[order.cell.python].executable)
    path, log = folders.round(order_id, number), ""
    record = _foregone(folders, work, order, number, host.machine)
    if record is None:
        stamps = fingerprint.stamps(work.folder, work.command or "")
        with machine_to_ourselves():
            supervisor = Supervisor(work, order, number, host, folders.caches)
            record, log = supervisor.measure(), supervisor.log_text()
        if work.command and record.status == "ok":
            _note_outputs(folders, work, stamps)
        if reason := _edited(work):
            record = Round(number, host.machine, "failed", reason)
    # The workload may have written there, and Snakemake deletes a rule's outputs before it runs.
    ownership.check(folders)
    path.with_suffix(".log").unlink(missing_ok=True)
    store.write_round(path, record)
    if log:
        store.write_text(path.with_suffix(".log"), log)
