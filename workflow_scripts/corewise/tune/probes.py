"""The rounds that test what the diagnosis suspects."""

from corewise.analyse.facts import of_default
from corewise.analyse.study import Study
from corewise.diagnose.diagnosis import probe_in_matrix, suspicions
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS, Order
from corewise.tune.budget import Budget
from corewise.tune.costs import MOST_PROBES

# The most of a tuner's budget that goes to explaining. Its trials test the same changes.
PROBE_SHARE = 0.15


def probe_cells(study: Study) -> list[Cell]:
    """The cells that would confirm the suspicions, the weightiest first."""
    facts = of_default(study)
    probes = [suspicion.probe for suspicion in suspicions(facts).values()] if facts else []
    cells = [cell for cell in dict.fromkeys(probes) if cell and cell != study.work.default]
    return [cell for cell in cells if not probe_in_matrix(study, cell)][:MOST_PROBES]


def orders(study: Study) -> list[Order]:
    rounds, cells = study.work.rounds, probe_cells(study)
    if study.work.goal.tune:
        rounds, budget = min(rounds, LEAST_USEFUL_ROUNDS), Budget(study)
        sides = int(PROBE_SHARE * budget.total_s / (rounds * budget.round_s / 2))
        cells = cells[: max(0, sides - 1)]  # one side is the baseline that they share
    return [Order(cell, "probe", rounds) for cell in cells]
