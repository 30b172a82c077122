"""One round of a step's orders, which one job measures in heats."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from corewise.flow import store
from corewise.flow.folders import Folders
from corewise.records.orders import Order
from corewise.records.storage import digest
from corewise.records.work import Work


@dataclass(frozen=True)
class Batch:
    order_ids: list[str]
    number: int
    is_forced: bool
    """Whether rounds that are stored are measured again."""

    @property
    def id(self) -> str:
        return digest(asdict(self))

    def output(self, folders: Folders) -> Path:
        return folders.batch_output(self.id, self.number)

    def write(self, folders: Folders) -> None:
        store.write_json(folders.batch_file(self.id), asdict(self))

    @classmethod
    def read(cls, folders: Folders, batch_id: str) -> "Batch":
        return cls(**store.read_json(folders.batch_file(batch_id)))

    def orders(self, folders: Folders) -> tuple[Work, list[Order]]:
        found = [store.read_order_file(folders, order_id) for order_id in self.order_ids]
        work, _ = found[0]
        return work, [order for _, order in found]


def batches(new: Sequence[Order], so_far: Sequence[Order], is_forced: bool) -> list[Batch]:
    """For the rounds that `new` adds."""
    had = {order.id: order.rounds for order in sorted(so_far, key=lambda order: order.rounds)}
    by_number: dict[int, list[str]] = {}
    for order in new:
        for number in range(had.get(order.id, 0) + 1, order.rounds + 1):
            if order.shares_a_job:
                by_number.setdefault(number, []).append(order.id)
    return [Batch(ids, number, is_forced) for number, ids in sorted(by_number.items())]
