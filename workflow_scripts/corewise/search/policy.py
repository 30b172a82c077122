"""The one place that is asked what to measure next.

The answer depends on the stored rounds alone, so a second run asks for the same cells again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from corewise.analyse.steadiness import Steadiness
from corewise.analyse.study import Study, merged
from corewise.records.orders import Order
from corewise.records.work import Work
from corewise.search import comparing, endurance, proposals, steps
from corewise.search.budget import Budget
from corewise.search.space import EXPORT, MEND
from corewise.search.steps import Race, Trials


@dataclass(frozen=True)
class SearchStep:
    name: str
    applies: Callable[[Work], bool]
    orders: Callable[[Study, Budget], list[Order]]
    repeats: bool = False
    """It is asked again, with the new rounds, until it wants nothing that it does not have."""


@dataclass(frozen=True)
class Policy:
    steps: Sequence[SearchStep]

    def next_orders(self, study: Study, so_far: Sequence[Order]) -> list[Order]:
        """Those of the next step that has anything to measure; empty when the work is done."""
        if comparisons := comparing.next_orders(study):
            return comparisons
        if study.default is None or study.uses_gpu or Steadiness(study).idle_runs:
            return []
        budget = Budget(study)
        ordered = {order.id: order.rounds for order in merged(so_far)}
        for step in self._open_steps(so_far):
            if not step.applies(study.work):
                continue
            orders = [
                replace(order, step=step.name).placed(study.work)
                for order in step.orders(study, budget)
            ]
            if step.repeats:
                orders = [order for order in orders if order.rounds > ordered.get(order.id, 0)]
            if orders:
                return orders
        return []

    def is_done_after(self, work: Work, orders: Sequence[Order]) -> bool:
        """Whether asking again, once these are measured, could only give nothing."""
        if any(order.is_comparison for order in orders):
            return False
        if any(order.within_s is not None for order in orders):
            return False  # those that the clock does not reach must still be dropped
        return not orders or not any(step.applies(work) for step in self._open_steps(orders))

    def _open_steps(self, so_far: Sequence[Order]) -> Sequence[SearchStep]:
        taken = {order.step for order in so_far}
        for at, step in reversed(list(enumerate(self.steps))):
            if step.name in taken:
                return self.steps[at if step.repeats else at + 1 :]
        return self.steps


def _has_intervals(work: Work) -> bool:
    """One round gives none, so it can neither confirm a cause nor prove a gain."""
    return work.rounds > 1


def _is_tuned(work: Work) -> bool:
    return work.goal.tune


def _is_tuned_script(work: Work) -> bool:
    return work.goal.tune and work.profile.sites is not None


def _settles(work: Work) -> bool:
    return work.has_margin


def _has_unseen_epoch(work: Work) -> bool:
    return work.profile.steps is not None and work.profile.steps.unseen_epoch > 0


# Each share leaves room for the steps after it.
POLICY = Policy(
    (
        SearchStep("narrow", lambda work: work.auto_rounds, steps.narrow_matrix, repeats=True),
        SearchStep("probe", _has_intervals, steps.probe),
        SearchStep(MEND, _is_tuned_script, Trials(proposals.mends, share=0.4, at_least_one=True)),
        SearchStep(EXPORT, _is_tuned, Trials(proposals.exports, share=0.6, is_owed=True)),
        SearchStep("singles", _is_tuned, Trials(proposals.likely_singles, 0.6, at_least_one=True)),
        SearchStep("combine", _is_tuned, Trials(proposals.combinations, share=0.65)),
        SearchStep("refine", _is_tuned, Trials(proposals.neighbours, share=0.45, spares_race=True)),
        SearchStep("rest", _is_tuned, Trials(proposals.singles, share=0.7, spares_race=True)),
        SearchStep("race", _is_tuned, Race(proposals.racers)),
        SearchStep("costly", _is_tuned, Trials(proposals.costly_changes, share=0.85)),
        SearchStep("other work", _is_tuned, Trials(proposals.other_work, share=0.3)),
        SearchStep("confirm", _has_intervals, steps.confirm),
        SearchStep("fill", _is_tuned, steps.fill_finals, repeats=True),
        SearchStep("settle", _settles, steps.narrow_finals, repeats=True),
        SearchStep("endure", _has_intervals, endurance.first_look),
        SearchStep("endure again", _has_intervals, endurance.second_look),
        SearchStep("cycles", _has_intervals, endurance.whole_cycles),
        SearchStep("settle cycles", _settles, endurance.narrow_cycles, repeats=True),
        SearchStep("epoch", _has_unseen_epoch, endurance.whole_epoch),
    )
)
