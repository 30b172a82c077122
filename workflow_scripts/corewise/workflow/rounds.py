"""Measures rounds and stores them: what the two kinds of timing job share."""

import contextlib
import json
import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace

from corewise.measure import fingerprint
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison, Target
from corewise.processes.fork_servers import ForkServers
from corewise.records.machine import Machine
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.records.work import Work
from corewise.system.exclusive import machine_to_ourselves
from corewise.system.machine import read_host
from corewise.targets import target_of
from corewise.workflow import ownership, store
from corewise.workflow.folders import Folders

# A longer gap between two jobs is a suspended run, or another workflow's rule.
MOST_OVERHEAD_S = 20.0


def measure_and_store(
    folders: Folders,
    snakemake: int,
    work: Work,
    orders: Sequence[Order],
    fork_servers: ForkServers | None,
    allowed_s: float = math.inf,
) -> list[Round]:
    """The last round of each order. They have one interpreter and one baseline."""
    host = read_host(executable=work.interpreters[orders[0].cell.python].executable)
    records = {order: _foregone(folders, work, order, host.machine) for order in orders}
    logs: dict[str, str] = {}
    if wanted := [order for order, record in records.items() if record is None]:
        target, number = target_of(work), min(order.rounds for order in wanted)
        comparisons = [Comparison.of(target, order) for order in wanted]
        stamps, each_s = _named_stamps(target), _since_last_job_s(folders, snakemake) / len(wanted)
        with machine_to_ourselves():
            deadline = time.monotonic() + allowed_s
            supervisor = Supervisor(
                comparisons, number, host, folders.caches, fork_servers, deadline
            )
            measured, logs = supervisor.measure(), supervisor.logs
        with contextlib.suppress(FileNotFoundError):
            os.utime(folders.tick)
        if any(record.status == "ok" for record in measured):
            _note_outputs(folders, target, stamps)
        if reason := _edited(work) or (work.against and _edited(work.against)):
            measured = [Round(number, host.machine, "failed", reason) for _ in measured]
        for order, record in zip(wanted, measured, strict=True):
            records[order] = replace(record, number=order.rounds, overhead_s=each_s)
    # The workload may have written there, and Snakemake deletes a rule's outputs before it runs.
    ownership.check(folders)
    stored = {order.id: record for order, record in records.items() if record}
    for order_id, record in stored.items():
        path = folders.round(order_id, record.number)
        path.with_suffix(".log").unlink(missing_ok=True)
        store.write_round(path, record)
        if logs.get(order_id):
            store.write_text(path.with_suffix(".log"), logs[order_id])
    return list(stored.values())


def _since_last_job_s(folders: Folders, snakemake: int) -> float:
    """Nothing on a cluster node: a queue is not charged to a budget."""
    try:
        if folders.tick.read_text() != str(snakemake):
            return 0.0
        return max(0.0, min(MOST_OVERHEAD_S, time.time() - folders.tick.stat().st_mtime))
    except FileNotFoundError:
        return 0.0


def _foregone(folders: Folders, work: Work, order: Order, machine: Machine) -> Round | None:
    """A round that need not run, because we know how it would end."""
    number = order.rounds
    for path in folders.round(order.id, number).parent.glob("[0-9]*.json"):
        other = json.loads(store.round_body(path))
        if other["status"] != "ok":
            return Round(
                number, machine, other["status"], other["reason"], log_tail=other["log_tail"]
            )
    failure = work.interpreters[order.cell.python].profile.failure or work.profile.failure
    if order.is_comparison and work.against and work.against.profile.failure and not failure:
        failure = f"in {work.against.name}, {work.against.profile.failure}"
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
