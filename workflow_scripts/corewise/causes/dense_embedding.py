"""Each step updates a whole embedding, of which it used a few rows."""

from dataclasses import dataclass

from corewise.analyse.facts import Facts
from corewise.analyse.suspicion import (
    Evidence,
    Suspicion,
    Wording,
    waste,
)

# With a tenth of the rows in use, sparse updates are hardly quicker than dense ones.
MOST_USED = 0.1
MAKES_GRADIENT = r"embedding.*backward"


@dataclass(frozen=True)
class DenseTable(Evidence):
    rows: int
    rows_used: int
    optimizer: str
    share: float

    def wording(self) -> Wording:
        return Wording(
            "It updates a whole embedding at every step.",
            f"A step uses {self.rows_used:,} of its {self.rows:,} rows, but {self.optimizer} and "
            f"the gradient go through all of them, which takes {self.share:.0%} of the time.",
            "Make it with `sparse=True`, and give it `SparseAdam` or plain `SGD`; momentum and "
            "weight decay then reach only the rows in use.",
        )


def suspect(facts: Facts) -> Suspicion | None:
    time, optimizers = facts.time, facts.time.sightings.optimizers
    tables = [
        (table, optimizer)
        for optimizer in optimizers
        for table in optimizer.tables
        if table.rows_used <= MOST_USED * table.rows
    ]
    if not tables:
        return None
    their_part = sum(table.weights for table, _ in tables) / sum(one.weights for one in optimizers)
    updating = time.whole.phase("optimizer")
    share = min(1.0, their_part * updating.share + time.operator_share(MAKES_GRADIENT))
    largest, optimizer = max(tables, key=lambda pair: pair[0].weights)
    evidence = DenseTable(largest.rows, largest.rows_used, optimizer.name, share)
    explains = ("costly_optimizer",) if their_part > 1 / 2 else ()
    return waste(evidence, share, largest.made or optimizer.made, updating, explains)
