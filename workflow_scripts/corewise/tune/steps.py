"""The kinds of step that a search takes. Each turns wishes into orders that the budget can pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from corewise.analyse.effort import equals_today
from corewise.analyse.facts import of_default
from corewise.analyse.intervals import Estimate
from corewise.analyse.ranking import EASIER_SHARE, Candidate, leader, score
from corewise.analyse.study import Study
from corewise.changes import is_costly
from corewise.diagnose.diagnosis import probe_in_matrix, suspicions
from corewise.records.cells import Cell
from corewise.records.orders import LEAST_USEFUL_ROUNDS, LOOKS, Order
from corewise.tune.budget import Budget
from corewise.tune.costs import MOST_IN_HEAT, MOST_PROBES
from corewise.tune.finalists import expected_gain, finalists
from corewise.tune.looks import next_look
from corewise.tune.proposals import Scores
from corewise.tune.space import Space, mended

# The most of a tuner's budget that goes to explaining, beyond the test of the main suspicion.
PROBE_SHARE = 0.08
# However little is left, a trial may take as long as this many usual rounds.
LEAST_PATIENCE_ROUNDS = 5
# Two turns are good to about 15%, so a trial with less of today's speed than this has lost.
LOST_UNDER = 0.75
# A smaller lead often drowns in the noise, so what is left of the budget goes to its proof.
SMALL_GAIN = 1.5
# Finalists that are still level after this many rounds are as good as each other.
RIVALS_UNTIL = 6
# Two more rounds for three cells and their baseline.
RACE_SIDES = 8

Proposer = Callable[[Space, Scores], list[Cell]]


def narrow_matrix(study: Study, budget: Budget) -> list[Order]:
    looks = {outcome.order: next_look(outcome, study.work) for outcome in study.stage("matrix")}
    return [replace(order, rounds=look) for order, look in looks.items() if look]


def _tests(study: Study) -> list[Cell | None]:
    facts = of_default(study)
    return [suspicion.probe for suspicion in suspicions(facts).values()] if facts else []


def probe_cells(study: Study) -> list[Cell]:
    """The cells that would confirm the suspicions, the weightiest first."""
    cells = [cell for cell in dict.fromkeys(_tests(study)) if cell and cell != study.work.default]
    return [cell for cell in cells if not probe_in_matrix(study, cell)][:MOST_PROBES]


def probe(study: Study, budget: Budget) -> list[Order]:
    work, cells = study.work, probe_cells(study)
    if not work.goal.tune:
        return [Order(cell, "probe", work.rounds) for cell in cells]
    if work.profile.steps:
        return []  # a script's trials and final rounds test the same changes, and its start is dear
    rounds = min(work.rounds, LEAST_USEFUL_ROUNDS)
    # They share a baseline, which is the other half of a round.
    sides = int(PROBE_SHARE * budget.total_s / (rounds * budget.round_s / 2))
    has_room_for_one = budget.search_left_s([]) >= rounds * budget.round_s
    if study.target.is_program:  # its trials and final rounds will test the same change
        has_room_for_one = rounds * budget.round_s <= 2 * PROBE_SHARE * budget.total_s
    tests_the_main = has_room_for_one and cells[:1] == _tests(study)[:1]
    affordable = max(sides - 1, int(tests_the_main))
    return [Order(cell, "probe", rounds) for cell in cells[:affordable]]


def proposed(study: Study, propose: Proposer) -> list[Cell]:
    """Never today's run under another name, nor a cell that the matrix has."""
    space = Space.of(study)
    in_matrix = {outcome.cell for outcome in study.stage("matrix")}
    cells = dict.fromkeys(propose(space, Scores.of(study, space)))
    return [cell for cell in cells if cell not in in_matrix and not equals_today(study, cell)]


@dataclass(frozen=True)
class Trials:
    """Times proposals against one thread, in order, until the clock says that their share is up."""

    propose: Proposer
    share: float
    """How much of the budget that is left it may spend."""
    at_least_one: bool = False
    """Unless an earlier step has found a gain to build on."""
    is_owed: bool = False
    """The same, even then."""
    spares_race: bool = False
    """A script's race matters more than these, and could not be paid after them."""

    def __call__(self, study: Study, budget: Budget) -> list[Order]:
        tried = {outcome.cell for outcome in study.cells}
        cells = [cell for cell in proposed(study, self.propose) if cell not in tried]
        # What is set aside for the final rounds is for one likely winner, not for the dearest.
        left_s = budget.search_left_s(cells[:1])
        within_s = self.share * left_s
        if study.target.is_program:  # its baseline is dear, so a heat should be full
            within_s = max(within_s, budget.heat_s(cells[:MOST_IN_HEAT]))
            if self.spares_race:
                within_s = min(within_s, left_s - RACE_SIDES * budget.side_s())
        is_owed = self.is_owed or (self.at_least_one and mended(study) is None)
        if not cells or (budget.trial_s(cells[0]) > within_s and not is_owed):
            return []
        # A trial that hangs, or compiles for minutes, must not eat what confirmation needs.
        patience_s = max(left_s, LEAST_PATIENCE_ROUNDS * budget.round_s)
        trial = Order(cells[0], "tune", 1, timeout=patience_s, within_s=within_s, bar=_bar(study))
        return [replace(trial, cell=cell) for cell in cells]


@dataclass(frozen=True)
class Race:
    """More rounds for those in front, side by side."""

    propose: Proposer

    def __call__(self, study: Study, budget: Budget) -> list[Order]:
        done = {outcome.cell: outcome for outcome in study.stage("tune")}
        cells = [c for c in proposed(study, self.propose) if c not in done or done[c].ok]
        cells = [cell for cell in cells if not is_costly(cell.settings)]
        left_s = budget.search_left_s(cells[:1])
        patience_s = max(left_s, LEAST_PATIENCE_ROUNDS * budget.round_s)
        orders, is_script = [], study.work.profile.steps is not None
        if is_script:
            left_s -= (LEAST_USEFUL_ROUNDS - 1) * budget.side_s()  # the baseline
        for cell in cells:
            each_s = budget.side_s() if is_script else budget.trial_s(cell)
            left_s -= (LEAST_USEFUL_ROUNDS - (cell in done)) * each_s
            if left_s >= 0:
                orders.append(
                    Order(cell, "tune", LEAST_USEFUL_ROUNDS, timeout=patience_s, bar=_bar(study))
                )
        return orders if len(orders) > 1 else []


def _bar(study: Study) -> float | None:
    return LOST_UNDER * study.default.ratio.value if study.default else None


def confirm(study: Study, budget: Budget) -> list[Order]:
    work, cells = study.work, finalists(study)
    rounds, has_looks = work.rounds, work.has_margin
    if work.goal.tune and cells:
        least = min(work.rounds, LEAST_USEFUL_ROUNDS)
        # The leader is confirmed whatever it costs.
        while len(cells) > 1 and least * budget.final_round_s(cells) > budget.left_s:
            cells.pop()
        rounds = _wanted_rounds(study)
        affordable = int(budget.left_s / budget.final_round_s(cells))
        if work.auto_rounds and affordable < LOOKS[1]:
            # With no second look in reach, a fixed count gives the narrower interval.
            rounds, has_looks = affordable, False
        rounds = max(least, min(rounds, affordable))
    return [Order(cell, "confirm", rounds, has_looks=has_looks) for cell in cells]


def _wanted_rounds(study: Study) -> int:
    """Known before the first of them: going on until a gain shows would prove false ones."""
    work = study.work
    is_doubled = not work.has_margin and expected_gain(study) < SMALL_GAIN
    return 2 * work.rounds if is_doubled else work.rounds


def fill_finals(study: Study, budget: Budget) -> list[Order]:
    """For a small gain: final rounds that the budget cut, if their real price leaves room.

    Only the clock decides, so the interval is that of a fixed count.
    """
    work = study.work
    finals = [o for o in study.stage("confirm") if o.ok and not o.order.has_looks]
    if not finals or expected_gain(study) >= SMALL_GAIN:
        return []
    wanted = LOOKS[1] if work.auto_rounds else _wanted_rounds(study)
    more = int(budget.left_s / budget.final_round_s([outcome.cell for outcome in finals]))
    return [replace(o.order, rounds=min(wanted, o.order.rounds + more)) for o in finals]


def narrow_finals(study: Study, budget: Budget) -> list[Order]:
    """More final rounds for the one that would be chosen now, and at first for its rivals."""
    work, finals = study.work, [outcome for outcome in study.stage("confirm") if outcome.ok]
    most = max((outcome.order.rounds for outcome in finals), default=0)
    still_in = [outcome for outcome in finals if outcome.order.rounds == most]
    first = leader([Candidate.of(outcome, work) for outcome in still_in], work)
    if first is None or first.outcome is None or first.score.below(1):
        return []
    rivals_s = sum(outcome.elapsed_s for outcome in finals if outcome is not first.outcome)
    look = next_look(first.outcome, work, rivals_s)
    if look is None:
        return []

    def is_open(rival: Estimate) -> bool:
        is_outdone = first.score.above(1) and rival.value < EASIER_SHARE * first.score.value
        return not (is_outdone or first.score.beats(rival))

    going_on = [first.outcome]
    if look <= RIVALS_UNTIL:
        rivals = [o for o in still_in if o is not first.outcome and next_look(o, work)]
        going_on += [rival for rival in rivals if is_open(score(rival, work))]
    if work.goal.tune:
        round_s = budget.final_round_s([outcome.cell for outcome in going_on])
        look = min(look, going_on[0].order.rounds + int(budget.left_s / round_s))
    return [replace(outcome.order, rounds=look) for outcome in going_on]
