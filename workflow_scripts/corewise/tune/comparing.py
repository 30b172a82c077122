"""How many rounds one piece of work gets against another."""

from dataclasses import replace

from corewise.analyse.study import Study
from corewise.analyse.verdicts import UNDECIDED, margin_of, verdict
from corewise.records.orders import Order
from corewise.tune.looks import look_after

# No look is begun that would take all of the rounds past this; nobody waits longer for a check.
MOST_S = 600.0


def next_orders(study: Study) -> list[Order]:
    """Its next look, for as long as there is no verdict."""
    outcome = study.compared
    if outcome is None or not (outcome.ok and outcome.order.has_looks):
        return []
    look = look_after(outcome.order.rounds)
    if look is None or verdict(outcome.ratio, margin_of(study.work)) != UNDECIDED:
        return []
    is_affordable = look * outcome.elapsed_s / len(outcome.rounds) <= MOST_S
    return [replace(outcome.order, rounds=look)] if is_affordable else []
