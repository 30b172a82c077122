"""The stretches of a script's run that are open at one time: passes through loops, and branches."""

from __future__ import annotations

from collections import defaultdict

from corewise.records.rehearsal import EDGES, EVALUATION, FORWARD, INFERENCE, TRAINING, JobPart
from corewise.worker.rehearsal import costs
from corewise.worker.rehearsal.costs import Parts
from corewise.worker.rehearsal.lengths import Countdown

# A count that has gone up in each of so many iterations is no early-stopping patience.
SURE_COUNTDOWN = 8
# A loop of unknown length is taken to be so long that the job's shares are those of its cycle.
ENDLESS = 10**6
# What a stretch is called, by the first of these that it does itself.
ROLES = (TRAINING, FORWARD, EVALUATION, INFERENCE, "steps")


class OpenSpan:
    def __init__(self, key: str, place: str, name: str) -> None:
        self.key, self.place, self.name = key, place, name
        self.roles: set[str] = set()
        self.own_s = 0.0
        self.inner: list[Parts] = []
        """What the spans that have closed inside it would cost in the whole job."""
        self.has_cut_inside = False

    def part(self, count: float, seconds: float, grows: bool = False) -> Parts:
        name = next((role for role in ROLES if role in self.roles), self.name)
        return {self.key: JobPart(self.key, name, self.place, count, seconds, grows)}

    def parts(self) -> Parts:
        return costs.added([self.part(1, self.own_s), *self.inner])


class Pass(OpenSpan):
    """One pass through a loop. `own_s` and `inner` are those of the iteration under way."""

    def __init__(self, key: str, place: str, size: int | None, recorded: int) -> None:
        super().__init__(key, place, EDGES)
        self.size, self.recorded = size, recorded
        self.position = 0
        self.begun_at = 0
        """So many iterations are no guide to the rest: they had no model, or no training yet."""
        self.warm_at = 0.0
        """When the first iteration with a model ended. That one may compile."""
        self.busy = 0
        """The iterations in which a model ran."""
        self.idle_s = 0.0
        self.seconds: list[float] = []
        self.elapsed_s: list[float] = []
        """Of each iteration, with the loops inside it as far as they ran."""
        self.source: tuple[str, int] | None = None
        self.inner_by_iteration: list[Parts] = []
        self.is_outer = False
        self.is_closing = False
        """It is in the one iteration that follows its cut."""
        self.countdowns: dict[str, Countdown] = {}
        self.shares_due: dict[str, float] = defaultdict(float)
        """By periodic branch, how often it would have been taken so far at its usual rate."""
        self.branches: list[Parts] = []
        self.forced = ""

    @property
    def is_recorded(self) -> bool:
        return self.busy < self.recorded or self.is_closing or self.position == self.size

    @property
    def counted_end(self) -> int | None:
        """Where a counter will end it. One that inner loops advance was slowed by their cuts."""
        ends = [
            one.ends_at
            for one in self.countdowns.values()
            if one.is_exit and (abs(one.step) == 1 or not self.is_outer)
            if one.sightings >= SURE_COUNTDOWN or self.size is None
        ]
        return min((end for end in ends if end is not None), default=None)

    @property
    def length(self) -> int | None:
        return min((one for one in (self.size, self.counted_end) if one is not None), default=None)

    @property
    def progress(self) -> int:
        """The iterations that count towards its cut."""
        return self.position - self.begun_at

    def begin_anew(self) -> None:
        """Its iterations so far keep their cost, and those from this one on stand for the rest."""
        self.idle_s += sum(self.seconds)
        self.branches.append(costs.added(self.inner_by_iteration))
        self.seconds, self.elapsed_s, self.inner_by_iteration = [], [], []
        self.shares_due.update(dict.fromkeys(self.shares_due, 0.0))
        self.begun_at, self.busy, self.warm_at = self.position - 1, 0, 0.0

    def end_iteration(self, elapsed_s: float) -> None:
        self.elapsed_s.append(elapsed_s)
        self.seconds.append(self.own_s)
        self.inner_by_iteration.append(costs.added(self.inner))
        self.is_outer, self.has_cut_inside = self.has_cut_inside, False
        self.own_s, self.inner = 0.0, []

    def whole(self, branch_costs: dict[str, list[Parts]]) -> Parts:
        """Its cost with the iterations that were skipped."""
        ran_s = self.idle_s + self.own_s + sum(self.seconds)
        every = [*self.inner_by_iteration, *self.inner, *self.branches]
        if not self.is_closing:
            return costs.added([self.part(self.position, ran_s), *every])
        skipped = max(0, (self.length or ENDLESS) - self.position)
        # The closing iteration may have a short batch, or a branch that is taken only once.
        usual = slice(None) if self.is_outer else slice(len(self.seconds) - 1)
        skipped_s, grows = costs.skipped_seconds(self.seconds[usual], skipped)
        every.append(costs.like_the_later(self.inner_by_iteration[usual], skipped))
        for branch, share in self.shares_due.items():
            times = share / len(self.seconds) * (skipped + 1)
            every.append(costs.like_the_later(branch_costs[branch], times))
        return costs.added([self.part(self.position + skipped, ran_s + skipped_s, grows), *every])
