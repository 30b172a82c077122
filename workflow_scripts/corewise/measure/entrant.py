"""One side of a heat, from its launch to its record or its refusal."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from corewise.measure.target import Contender, Side
from corewise.processes.log import Log
from corewise.records.errors import RefusalError
from corewise.records.orders import Order
from corewise.records.rounds import SideRecord


@dataclass(eq=False)
class Entrant:
    name: str
    contender: Contender
    order: Order | None
    """None for the baseline."""
    log: Log = field(default_factory=Log)
    side: Side | None = None
    record: SideRecord | None = None
    refusal: RefusalError | None = None

    @property
    def is_in(self) -> bool:
        return self.record is None and self.refusal is None

    @contextlib.contextmanager
    def may_refuse(self) -> Iterator[None]:
        """Its refusal ends it, and leaves the others be."""
        try:
            yield
        except RefusalError as error:
            self.refuse(error)

    def refuse(self, error: RefusalError) -> None:
        self.refusal = error
        self.close()

    def finish(self) -> None:
        if self.side and self.is_in:
            with self.may_refuse():
                self.record = self.side.finish(self.order is not None and self.order.is_sampled)
        self.close()

    def close(self) -> None:
        if self.side:
            self.side.close()
