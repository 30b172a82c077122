"""The timing job of the matrix: one round of one cell."""

from corewise.flow import store
from corewise.flow.folders import Folders
from corewise.flow.rounds import measure_and_store
from corewise.measure.importers import BorrowedImporters


def measure(folders: Folders, order_id: str, round_number: str) -> None:
    work, order = store.read_order_file(folders, order_id)
    measure_and_store(folders, work, [order], int(round_number), BorrowedImporters.of_parent())
