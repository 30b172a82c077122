"""What a script's rehearsals say of the whole job, and of each change to it."""

import statistics
from dataclasses import dataclass
from enum import Enum, auto

from corewise.analyse.intervals import Estimate
from corewise.analyse.objections import lossy_parts
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import is_close
from corewise.changes import each_of, is_costly
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for
from corewise.records.rehearsal import UNCHECKED, Rehearsal
from corewise.rehearse import same_results
from corewise.rehearse.same_results import AGREEING, Agreement


class Standing(Enum):
    """Of a change that has been in the final rounds."""

    GOOD = auto()
    UNCHECKED = auto()
    DIFFERENT = auto()
    UNPROVEN_GAIN = auto()
    NO_GAIN = auto()


@dataclass(frozen=True)
class WholeJob:
    study: Study

    @property
    def original(self) -> Rehearsal | None:
        return self.study.rehearsal

    @property
    def is_mapped(self) -> bool:
        return self.original is not None and not self.original.failure

    def results(self, outcome: Outcome) -> Agreement | None:
        """None for work that has no rehearsal, such as a function."""
        pair = outcome.rehearsals[:1]
        if not pair and outcome.order.cuts and outcome.failure:
            return Agreement(UNCHECKED, outcome.failure.reason)
        if not pair:
            failure = self.original and self.original.failure
            return Agreement(UNCHECKED, f"with its loops cut short, {failure}") if failure else None
        [(original, changed)] = pair
        hidden = {
            d for one, _ in each_of(outcome.cell.settings) if one.hides_draws for d in one.redraws
        }
        may_redraw = bool(hidden & {*original.draws, "batches"}) or self._is_resharded(outcome)
        found = same_results.compare(original, self.nudged(outcome), changed, may_redraw)
        failed = (pair for pair in outcome.rehearsals if pair[0].failure or pair[1].failure)
        return next((same_results.compare(before, [], after) for before, after in failed), found)

    def nudged(self, outcome: Outcome) -> list[Rehearsal]:
        """After its first round, the original runs with its weights moved by one rounding."""
        every = (*self.study.outcomes, *self.study.aside)
        alike = [one for one in every if one.order.cuts == outcome.order.cuts]
        longest = max(alike, key=lambda one: len(one.rounds))
        return [before for before, _ in longest.rehearsals[1 : 1 + same_results.MOST_NUDGES]]

    def agrees(self, outcome: Outcome) -> bool:
        """Whether its results are the same, or differ only as the user has allowed."""
        found, cell = self.results(outcome), outcome.cell
        if found is None:
            return True
        if not outcome.ok:
            return False
        if found.verdict == UNCHECKED:  # threads and variables cannot alter results
            changes = changes_for(layout_of(cell, self.study.work.today))
            return not (changes.touches_code or lossy_parts(cell))
        is_excused = any(name in self.study.work.goal.allow for name in (cell.mode, *cell.settings))
        if "precision" in self.study.work.goal.allow:
            is_excused |= any(b.precision > a.precision for a, b in outcome.rehearsals[:1])
        return found.verdict in AGREEING or (found.is_of_values and is_excused)

    def gain(self, final: Outcome) -> Estimate:
        """With what its first run spends on compiling or exporting, where that was rehearsed."""
        if not final.rehearsals:
            return final.ratio
        after_s = statistics.median(own.seconds for _, own in final.rehearsals)
        return final.ratio.scaled(after_s / (after_s + self._once_s(final)))

    def trial_gain(self, trial: Outcome) -> Estimate:
        """One that found the export is charged for it, as the user's first run will be."""
        return trial.ratio if any(use.is_new for use in trial.own.exports) else self.gain(trial)

    def standing(self, final: Outcome) -> Standing:
        if (found := self.results(final)) and not self.agrees(final):
            return Standing.UNCHECKED if found.verdict == UNCHECKED else Standing.DIFFERENT
        gain = self.gain(final)
        if gain.above(1) and not is_close(gain.value, 1):
            return Standing.GOOD
        has_none = gain.high is not None and (gain.high < 1 or is_close(gain.high, 1))
        return Standing.NO_GAIN if has_none else Standing.UNPROVEN_GAIN

    def _is_resharded(self, outcome: Outcome) -> bool:
        loader = self.study.work.profile.loader
        workers = changes_for(layout_of(outcome.cell, self.study.work.today)).loader_workers
        return bool(loader and loader.is_iterable and workers not in (None, loader.workers))

    def _once_s(self, final: Outcome) -> float:
        """The final rounds found a cache that a trial had filled."""
        trials = [
            o for o in self.study.outcomes if o.cell == final.cell and o.ok and o is not final
        ]
        if not (is_costly(final.cell.settings) and trials):
            return sum(use.export_s for use in final.own.exports)
        first = trials[0].own.records[0]
        cold_s = first.rehearsal.ran_s if first.rehearsal else first.startup_s or 0
        return max(0.0, cold_s - statistics.median(own.ran_s for _, own in final.rehearsals))
