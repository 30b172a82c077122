"""The kinds of step that a search takes. Each turns wishes into orders that the budget can pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from corewise.analyse import ranking
from corewise.analyse.diagnosis import suspicions
from corewise.analyse.facts import of_default
from corewise.analyse.study import Study
from corewise.records.cells import Cell
from corewise.records.orders import Order
from corewise.search import proposals
from corewise.search.budget import LEAST_CONFIRM_ROUNDS, Budget
from corewise.search.costs import MOST_PROBES
from corewise.search.finalists import expected_gain, finalists
from corewise.search.proposals import Scores
from corewise.search.space import Space

# The fewest rounds whose interval is of any use.
RACE_ROUNDS = 3
# The most of a tuner's budget that goes to explaining, and not to finding a gain.
PROBE_SHARE = 0.15
# However little is left, a trial may take as long as this many usual rounds.
LEAST_PATIENCE_ROUNDS = 5
# A duel starts the leader's workers twice, where a trial starts them once and one thread.
DUEL_COST = 1.2
# A smaller lead often drowns in the noise, so what is left of the budget goes to its proof.
SMALL_GAIN = 1.5


def probe_cells(study: Study) -> list[Cell]:
    """The cells that would confirm the suspicions, the weightiest first."""
    facts = of_default(study)
    found = [suspicion.probe for suspicion in suspicions(facts).values()] if facts else []
    cells = [cell for cell in dict.fromkeys(found) if cell and cell != study.work.default]
    return cells[:MOST_PROBES]


def probe(study: Study, budget: Budget) -> list[Order]:
    work, cells = study.work, probe_cells(study)
    if not work.goal.tune:
        return [Order(cell, "probe", work.rounds) for cell in cells]
    rounds = min(work.rounds, RACE_ROUNDS)
    affordable = int(PROBE_SHARE * budget.total_s / (rounds * budget.round_s))
    return [Order(cell, "probe", rounds) for cell in cells[:affordable]]


@dataclass(frozen=True)
class Trials:
    """Times proposals against one thread, in order, as far as the budget goes."""

    propose: Callable[[Space, Scores], list[Cell]]
    share: float
    """How much of the budget that is left it may spend."""
    rounds: int = 1
    at_least_one: bool = False

    def __call__(self, study: Study, budget: Budget) -> list[Order]:
        scores = Scores.of(study)
        wanted = list(dict.fromkeys(self.propose(Space.of(study), scores)))
        left_s = budget.search_left_s(wanted)
        # A trial that hangs, or compiles for minutes, must not eat what confirmation needs.
        patience_s = max(left_s, LEAST_PATIENCE_ROUNDS * budget.round_s)
        orders: list[Order] = []
        spent_s = 0.0
        for cell in wanted:
            if self.rounds == 1 and cell in scores.tried:
                continue
            spent_s += budget.cost_s(cell, self.rounds)
            is_owed = self.at_least_one and not orders
            if spent_s > self.share * left_s and not is_owed:
                break
            orders.append(Order(cell, "tune", self.rounds, timeout=patience_s))
        return orders


def duel(study: Study, budget: Budget) -> list[Order]:
    first = ranking.leader(ranking.candidates(study), study.work)
    if first is None:
        return []
    left_s = budget.search_left_s([first.cell])
    duel_s = RACE_ROUNDS * DUEL_COST * budget.warm_round_s(first.cell)
    affordable = max(0, int(left_s / duel_s))
    cells = proposals.challengers(Space.of(study), first.cell)[:affordable]
    return [Order(cell, "tune", RACE_ROUNDS, timeout=left_s, leader=first.cell) for cell in cells]


def confirm(study: Study, budget: Budget) -> list[Order]:
    work, cells = study.work, finalists(study)
    if not work.goal.tune:
        return [Order(cell, "confirm", work.rounds) for cell in cells]
    orders: list[Order] = []
    left_s, least = budget.left_s, min(work.rounds, LEAST_CONFIRM_ROUNDS)
    for cell in cells:
        rounds = min(work.rounds, int(left_s / budget.confirm_round_s(cell)))
        if rounds >= least or not orders:  # the leader is confirmed whatever it costs
            rounds = max(least, rounds)
            orders.append(Order(cell, "confirm", rounds))
            left_s -= rounds * budget.confirm_round_s(cell)
    if not orders or expected_gain(study) >= SMALL_GAIN:
        return orders
    # The count is fixed beforehand: adding rounds until a gain shows would prove false ones.
    spare = int(left_s / sum(budget.confirm_round_s(order.cell) for order in orders))
    extra = max(0, min(spare, work.rounds))
    return [replace(order, rounds=order.rounds + extra) for order in orders]
