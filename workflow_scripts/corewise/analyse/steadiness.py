"""Signs that short turns do not show how the work runs for hours, and what long runs found."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from corewise.analyse import ranking
from corewise.analyse.intervals import Estimate
from corewise.analyse.long_runs import COMPUTES_FROM, Drift, LongRun, Speed
from corewise.analyse.lucky_launches import gain_over_lucky
from corewise.analyse.objections import objection
from corewise.analyse.study import Outcome, Study
from corewise.config.cells import copies_in_memory, layout_of
from corewise.records.modes import MODES
from corewise.records.rounds import SideRecord
from corewise.records.steps import Cycle
from corewise.steps import cycles

# Forks against new interpreters, or one minute against the next, can differ by nearly this factor.
AT_ODDS_FROM = 1.5
# More cores bring more cache, which can add up to this much to what they compute.
CACHE_BONUS = 1.5
# These only lay out the cores. Any other setting may save work, and gain what it likes.
LAYOUT_SETTINGS = {"threads_per_worker", "pin"}
# A cold disk can make a first run take three times as long as the next.
IDLE_FACTOR = 4.0
LEAST_FIRST_RUN_S = 1.0
# A pause of up to this many times the survey's is the same one.
SAME_PAUSE = 2.5


@dataclass(frozen=True)
class Steadiness:
    study: Study

    @cached_property
    def finals(self) -> list[Outcome]:
        """The final rounds that were taken in short turns, and so led to the long runs."""
        replaced = [o for o in self.study.aside if o.order.stage == "confirm"]
        return [o for o in replaced or self.study.stage("confirm") if o.ok]

    @cached_property
    def winner(self) -> Outcome | None:
        return ranking.winner(ranking.proven(self.study), self.study.work)

    @property
    def known_pause_s(self) -> float:
        """What the survey saw."""
        steps = self.study.work.profile.steps
        return steps.cycle.pause_s if steps and steps.cycle else 0.0

    @property
    def first_look(self) -> Outcome | None:
        return next((o for o in self._long_runs if not o.order.baseline_run_s), None)

    @property
    def second_look(self) -> Outcome | None:
        return next((o for o in self._long_runs if o.order.baseline_run_s), None)

    @property
    def whole_epoch(self) -> Outcome | None:
        return next((o for o in self._endurance if o.order.cycle_steps and o.ok), None)

    @property
    def failed_look(self) -> Outcome | None:
        """A change that makes it raise, or pile up memory, may show that only now."""
        stopped = (o for o in self._endurance if o.failure and not o.failure.out_of_time)
        # A script may stop short of its epoch's end, with or without the change.
        return next((o for o in stopped if o.order.long_run_s or o.status == "skipped"), None)

    @property
    def looked_at(self) -> Outcome | None:
        """The rounds in short turns of the cell that then ran long."""
        look = self.first_look
        measured = [*self.finals, *self.study.cells]
        return next((o for o in measured if look and o.ok and o.cell == look.cell), None)

    def drift(self, look: Outcome | None) -> Drift | None:
        return LongRun(look.own.records[0]).drift if look and look.ok else None

    @property
    def fading(self) -> float | None:
        """Its pace in the first long run over that in short turns, if it is clearly less."""
        look, short = self.first_look, self.looked_at
        if not (look and look.ok and short) or self.cycle or self.known_pause_s:
            return None
        in_turns = Speed.of([turn for side in short.own.records for turn in side.turns])
        change = in_turns.change_to(LongRun(look.own.records[0]).speed)
        return change if change and change < 1 else None

    @cached_property
    def cycle(self) -> Cycle | None:
        """One that only a long run has shown. Its steps are those of one copy of the work."""
        look, work = self.first_look, self.study.work
        found = LongRun(look.own.records[0]).cycle if look and look.ok else None
        if look is None or found is None:
            return None
        steps = work.profile.steps
        if found.pause_s <= SAME_PAUSE * self.known_pause_s:
            return None
        layout = layout_of(look.cell, work.today)
        loaders = steps.loader_workers if steps else look.own.records[0].loader_workers
        if cycles.is_bursts(found, loaders):
            return None
        copies = (
            1 if MODES[layout.mode].engine == "ddp" else copies_in_memory(look.cell, work.today)
        )
        return replace(found, steps=-(-found.steps // copies))

    @property
    def has_whole_cycles(self) -> bool:
        return any(outcome.order.cycle_steps for outcome in self.study.stage("confirm"))

    @property
    def left_out(self) -> Cycle | None:
        """A pause that is known, and that the final rounds did not time."""
        if self.cycle:
            return None if self.has_whole_cycles else self.cycle
        cycle = self.study.steps.cycle if self.study.steps else None
        return cycle if cycle and not cycle.steps else None

    @property
    def paused_in_turns(self) -> Outcome | None:
        """The fastest cell in most of whose rounds a turn met a pause that no survey knew of."""
        if self.known_pause_s:
            return None
        ran = [o for o in (*self.finals, *self.study.stage("matrix")) if o.ok]
        paused = [o for o in ran if _most_have_pauses(o.own.records)]
        usable = [o for o in paused if not objection(o, self.study.target)]
        return max(usable, key=lambda outcome: outcome.own.rate.value, default=None)

    @property
    def at_odds(self) -> tuple[Outcome, Estimate] | None:
        """A finalist, and the very different gain that the matrix gave it."""
        default = self.study.default
        for final in self.finals:
            in_matrix = self.study.find(final.cell, "matrix")
            if default and in_matrix and not in_matrix.order.cycle_steps:
                expected = in_matrix.ratio.over(default.ratio)
                low, high = sorted((final.ratio, expected), key=lambda ratio: ratio.value)
                differs = high.value >= AT_ODDS_FROM * low.value and high.beats(low)
                if differs and not self._is_todays_luck(final, in_matrix):
                    return final, expected
        return None

    def _is_todays_luck(self, final: Outcome, in_matrix: Outcome) -> bool:
        """The cell kept its pace, and is well ahead of even today's luckiest launches."""
        slower, faster = sorted((final.own.rate.value, in_matrix.own.rate.value))
        least_gain = gain_over_lucky(self.study, final) or 0
        return faster < AT_ODDS_FROM * slower and least_gain >= AT_ODDS_FROM

    @property
    def beyond_cores(self) -> tuple[Outcome, float] | None:
        """The winner against one thread, and the most that its threads could gain."""
        study = self.study
        found = self.winner and study.find(self.winner.cell, "matrix", "tune")
        if not found or not MODES[found.cell.mode].counts or found.cell.python != study.work.python:
            return None
        if found.cell.settings.keys() - LAYOUT_SETTINGS:
            return None
        layout = layout_of(found.cell, study.work.today)
        if MODES[layout.mode].engine == "tasks":  # its step may be another function
            return None
        most: float = layout.workers * (layout.native_threads or 1) + (layout.loader_workers or 0)
        if found.baseline.cores_busy >= COMPUTES_FROM:
            most = min(most, max(1.0, study.machine.usable / found.baseline.cores_busy))
        return (found, most) if found.ratio.above(CACHE_BONUS * most) else None

    @property
    def idle_runs(self) -> tuple[float, float] | None:
        """The seconds of a first whole run and of later ones, if real writes let those do less."""
        study, work = self.study, self.study.work
        if work.private or study.target.unit != "runs":
            return None
        runs = sorted(
            (turn.started_at, turn.wall_s, cell)
            for o in study.outcomes
            for cell, side in ((o.cell, o.own), (o.order.baseline(work), o.baseline))
            for record in side.records
            for turn in record.turns
        )
        if work.profile.step_s:
            runs.insert(0, (0.0, work.profile.step_s, work.default))
        if not runs:
            return None
        _, first_s, first_cell = runs[0]
        later = [wall_s for _, wall_s, cell in runs[1:] if cell == first_cell]
        if not later or first_s < max(LEAST_FIRST_RUN_S, IDLE_FACTOR * statistics.median(later)):
            return None
        return first_s, statistics.median(later)

    @property
    def _endurance(self) -> list[Outcome]:
        return [outcome for outcome in self.study.aside if outcome.order.stage == "endurance"]

    @property
    def _long_runs(self) -> list[Outcome]:
        return [outcome for outcome in self._endurance if outcome.order.long_run_s]


def _most_have_pauses(sides: Sequence[SideRecord]) -> bool:
    paused = sum(bool(cycles.pauses(cycles.of_turns(side.turns))) for side in sides)
    return paused > 1 and 2 * paused > len(sides)
