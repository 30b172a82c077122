"""One side of a round, from its start to its record or its refusal."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from corewise.measure.run import Run
from corewise.measure.target import Contender
from corewise.processes.log import Log
from corewise.records.errors import RefusalError
from corewise.records.orders import Order
from corewise.records.rounds import SideRecord


@dataclass(eq=False)
class Side:
    name: str
    contender: Contender
    order: Order | None
    """None for the baseline."""
    log: Log = field(default_factory=Log)
    run: Run | None = None
    record: SideRecord | None = None
    refusal: RefusalError | None = None

    @property
    def is_in(self) -> bool:
        return self.record is None and self.refusal is None

    @property
    def has_failed(self) -> bool:
        """Being skipped or out of time is no failure."""
        if rehearsal := self.record and self.record.rehearsal:
            return bool(rehearsal.failure) and not rehearsal.is_out_of_time
        return self.refusal is not None and self.refusal.status == "failed"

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
        if self.run and self.is_in:
            with self.may_refuse():
                self.record = self.run.finish(self.order is not None and self.order.is_sampled)
        self.close()

    def close(self) -> None:
        if self.run:
            self.run.close()
