"""What a script's rehearsals say of the whole job, and of each change to it."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from corewise.analyse.intervals import EXACTLY_ONE, Estimate
from corewise.analyse.job_gain import job_gain, timed_parts
from corewise.analyse.objections import lossy_parts
from corewise.analyse.study import Outcome, Study
from corewise.analyse.ties import is_close
from corewise.config.cells import layout_of
from corewise.config.changes import changes_for
from corewise.records.cells import Cell
from corewise.records.rehearsal import UNCHECKED, Rehearsal
from corewise.rehearse import same_results
from corewise.rehearse.same_results import AGREEING, Agreement
from corewise.changes import is_costly


class Standing(Enum):
    """Of a change whose steps are proven faster."""

    GOOD = auto()
    NOT_REHEARSED = auto()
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

    @cached_property
    def nudged(self) -> list[Rehearsal]:
        return self.study.rehearsals(self.study.work.default, "nudge")

    def may_try(self, cell: Cell) -> bool:
        """Where the last line is out of reach, only what cannot alter results is offered."""
        return self.original is None or self.is_mapped or self._needs_no_check(cell)

    def results(self, cell: Cell) -> Agreement | None:
        """None until it has been rehearsed."""
        changed = self.study.rehearsals(cell)
        if self.original is None or (self.is_mapped and not changed):
            return None
        timed = self.study.find(cell, "confirm", "tune", "matrix")
        may_redraw = timed is not None and timed.rounds[0].uncompared in ("draws", "shards")
        own = next(iter(changed), self.original)
        return same_results.compare(self.original, self.nudged, own, may_redraw)

    def agrees(self, cell: Cell) -> bool:
        """Whether its results are the same, or differ only as the user has allowed."""
        found, allowed = self.results(cell), self.study.work.goal.allow
        if found is None:
            return False
        if found.verdict == UNCHECKED:
            # One that ran out of time where the original did not may be far slower as a whole.
            is_late = any(one.is_out_of_time for one in self.study.rehearsals(cell))
            return self._needs_no_check(cell) and not is_late
        is_excused = any(name in allowed for name in (cell.mode, *cell.settings))
        return found.verdict in AGREEING or (found.is_of_values and is_excused)

    def gain(self, final: Outcome) -> Estimate | None:
        """None where the final rounds' own figure is all that there is, or is the whole job's."""
        after = [one for one in self.study.rehearsals(final.cell) if not one.failure]
        if not (self.original and after) or self.study.target.unit == "runs":
            return None
        alike = [one for one in self.nudged if one.counts == self.original.counts and one.parts]
        steps = self.study.steps
        timed = timed_parts(self.original, bool(steps and steps.cycle and steps.cycle.steps))
        starts = [
            before.startup_s / own.startup_s
            for before, own in zip(final.baseline.records, final.own.records, strict=True)
            if before.startup_s and own.startup_s
        ]
        startup_gain = Estimate.of(starts) if starts else EXACTLY_ONE
        before = [self.original, *alike]
        return job_gain(before, after, timed, final.ratio, startup_gain, self._once_s(final))

    def standing(self, final: Outcome) -> Standing:
        if self.original is None:
            return Standing.GOOD
        found = self.results(final.cell)
        if found is None:
            return Standing.NOT_REHEARSED
        if not self.agrees(final.cell):
            return Standing.UNCHECKED if found.verdict == UNCHECKED else Standing.DIFFERENT
        gain = self.gain(final)
        if gain is None or (gain.above(1) and not is_close(gain.value, 1)):
            return Standing.GOOD
        has_none = gain.high is not None and (gain.high < 1 or is_close(gain.high, 1))
        return Standing.NO_GAIN if has_none else Standing.UNPROVEN_GAIN

    def _needs_no_check(self, cell: Cell) -> bool:
        work = self.study.work
        changes = changes_for(layout_of(cell, work.today), work.profile.sites)
        return UNCHECKED in work.goal.allow or not (changes.touches_code or lossy_parts(cell))

    def _once_s(self, final: Outcome) -> float:
        """The final rounds found a cache that the first trial had to fill."""
        first = self.study.find(final.cell, "matrix", "tune")
        if is_costly(final.cell.settings) and first:
            return max(0.0, (first.startup_s or 0) - (final.own.startup_s() or 0))
        return sum(use.export_s for use in final.own.exports)
