"""The timing job of the matrix: one round of one cell."""

from dataclasses import replace

from corewise.processes.fork_servers import BorrowedForkServers
from corewise.records.orders import Order
from corewise.records.storage import reader_of
from corewise.records.work import Work
from corewise.system.machine import read_host
from corewise.workflow import store
from corewise.workflow.folders import Folders
from corewise.workflow.rounds import measure_and_store

# The job server imports this file, so the readers are built once and not in each of its forks.
reader_of(Work)
reader_of(Order)


def measure(folders: Folders, snakemake: str, order_id: str, round_number: str) -> None:
    work, order = store.read_order_file(folders, order_id)
    if order.is_inspection and _take_over_survey(folders, work, order):
        return
    fork_servers = BorrowedForkServers.of(int(snakemake))
    order = replace(order, rounds=int(round_number))
    measure_and_store(folders, int(snakemake), work, [order], fork_servers)


def _take_over_survey(folders: Folders, work: Work, order: Order) -> bool:
    """Once, and only on the kind of machine that made it."""
    path = folders.surveyed_round(work.name)
    if not (path.exists() and work.profile.survey_s) or read_host().machine.label != work.machine:
        return False
    store.write_text(folders.round(order.id, 1), path.read_text(encoding="utf-8"))
    path.unlink()
    return True
