"""What the tuner can change, how likely each change is to pay, and the cell that a mix makes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from corewise.analyse.effort import effort
from corewise.analyse.facts import MANY_FAULTS_PER_S, of_default
from corewise.analyse.objections import lossy_parts
from corewise.analyse.ranking import WORTH_A_CHANGE
from corewise.analyse.study import Study
from corewise.analyse.ties import CLOSE_SHARE
from corewise.analyse.whole_job import WholeJob
from corewise.changes import SETTINGS, each_of, is_costly, replaces_kernels
from corewise.changes.base import Odds, Setting, Situation
from corewise.config.cells import layout_of, make_cell, with_settings
from corewise.diagnose.diagnosis import diagnose_study
from corewise.measure.target import POOL_OWNERS
from corewise.records.cells import Cell
from corewise.tune.layouts import Layouts

LAYOUT = "layout"
# Other threads or workers are more to take over, and what they gain swings from minute to minute.
WORTH_ANOTHER_LAYOUT = 1.1


@dataclass(frozen=True)
class Move:
    slot: str
    """A mix has at most one move for each: a setting's name, a diff of the user's, or `LAYOUT`."""
    cell: Cell
    """The work as it is today, with this move alone."""
    odds: Odds = field(compare=False)

    @property
    def is_users_diff(self) -> bool:
        return "diffs" in self.cell.settings


Mix = frozenset[Move]


def with_slots_of(mix: Mix, other: Mix, moves: Iterable[Move]) -> Mix:
    """The mix, with what the other has in the slots of these moves."""
    slots = {move.slot for move in moves}
    kept = (move for move in mix if move.slot not in slots)
    return frozenset({*kept, *(move for move in other if move.slot in slots)})


def toggled(mix: Mix, move: Move) -> Mix:
    return with_slots_of(mix, frozenset({move}) - mix, [move])


def _situation(study: Study) -> Situation:
    facts, loops = of_default(study), study.rehearsal.loops if study.rehearsal else []
    is_any_nested = any(loop.is_nested for loop in loops)
    around_others = [one for one in loops if one.is_outer or (is_any_nested and not one.is_nested)]
    return Situation(
        study.work.profile,
        study.machine,
        may_have_pools=study.target.may_import(*POOL_OWNERS),
        may_use_torch=study.target.may_import("torch"),
        causes=[finding.cause for finding in diagnose_study(study)],
        shares=study.time_use.phases or {},
        has_faults=bool(facts and (facts.faults_per_s or 0) > MANY_FAULTS_PER_S),
        epochs=max((loop.length or math.inf for loop in around_others), default=1),
    )


class Moves:
    def __init__(self, study: Study) -> None:
        self.work, self.situation = study.work, _situation(study)
        self.is_rehearsed = WholeJob(study).is_mapped
        # Only a rehearsal can vouch for a change to a program's code.
        self.reaches_code = self.is_rehearsed or not study.target.is_command
        self.layouts = Layouts(study, self.situation)
        self.base = self.work.default if self.is_rehearsed else self.layouts.base

    def cheap(self) -> list[Move]:
        """All that start quickly. Of two long shots, the one that is tried first comes first."""
        diffs = self.work.goal.diffs if self.is_rehearsed else ()
        own = [self._move(f"diff {name}", Odds.LIKELY, diffs=[name]) for name in diffs]
        found = [one for one in self._of_settings() if not is_costly(one.cell.settings)]
        found = [move for move in found if not self._lacks(move)]
        lossy = [move for move in found if lossy_parts(move.cell)]
        runtimes = [move for move in found if replaces_kernels(move.cell.settings)]
        exact = [move for move in found if move not in (*lossy, *runtimes)]
        if self.is_rehearsed:
            for_data = [one.odds for one in exact if "data_loading" in SETTINGS[one.slot].relieves]
            layouts = [Move(LAYOUT, *one) for one in self.layouts.of_a_script(for_data)]
            return [*own, *lossy, *layouts, *runtimes, *exact]
        layouts = [Move(LAYOUT, *one) for one in self.layouts.by_mode()]
        # Fewer bits may pay in a runtime that gains nothing without them.
        both = [
            Move(runtime.slot, with_settings(runtime.cell, **bits.cell.settings), Odds.LONG)
            for runtime in runtimes
            for bits in lossy
            if self.may_be_adopted([bits])
        ]
        both = [move for move in both if not self._lacks(move)]
        return [*layouts[:2], *runtimes, *both, *exact, *layouts[2:], *lossy]

    def costly(self) -> list[Move]:
        return [move for move in self._of_settings() if is_costly(move.cell.settings)]

    def missing_packages(self) -> list[str]:
        return list(dict.fromkeys(name for one in self._of_settings() for name in self._lacks(one)))

    def may_be_adopted(self, mix: Iterable[Move]) -> bool:
        """The others are timed only to be shown."""
        allowed = self.work.goal.allow
        return all(lossy_parts(move.cell).issubset(allowed) for move in mix)

    def bar(self, mix: Mix, rival: Mix) -> float:
        """The lead that the rival needs. What is simpler for the user wins a tie."""
        old, new = (effort(self.cell(one), self.work).of_mode for one in (mix, rival))
        if rival < mix or new < old:
            return CLOSE_SHARE
        if all(move.slot != LAYOUT for move in rival - mix):
            return WORTH_A_CHANGE
        is_another_count = new == old and any(move.slot == LAYOUT for move in mix)
        return 1.0 if is_another_count else WORTH_ANOTHER_LAYOUT

    def cell(self, mix: Mix) -> Cell:
        return self.applied(mix, self.base)

    def applied(self, mix: Mix, cell: Cell) -> Cell:
        """That cell with these moves, but for settings that can do nothing beside the rest."""
        cell = next((move.cell for move in mix if move.slot == LAYOUT), cell)
        others = sorted(move.cell for move in mix if move.slot != LAYOUT)
        settings = {name: value for one in others for name, value in one.settings.items()}
        if diffs := [name for one in others for name in one.settings.get("diffs", ())]:
            settings["diffs"] = diffs
        layout = layout_of(with_settings(cell, **settings), self.work.today)
        of_use = {
            setting.name: value
            for setting, value in each_of(settings)
            if setting.suits(value, layout, self.situation)
            if not (setting.tunes_kernels and replaces_kernels(layout.settings))
        }
        return with_settings(cell, **of_use)

    def _of_settings(self) -> Iterator[Move]:
        for setting in SETTINGS.values():
            for value, odds in self._bets(setting).items():
                given = {**setting.companions(self.situation), setting.name: value}
                yield self._move(setting.name, odds, **given)

    def _bets(self, setting: Setting) -> dict[Any, Odds]:
        if not (setting.from_outside or self.reaches_code):
            return {}
        values, bet = setting.trials(self.situation), setting.bet(self.situation)
        if setting.changes_results:
            return dict.fromkeys(values, Odds.LONG)
        # A rehearsal is dear, so it gets only the best bet among a setting's values.
        is_thorough = setting.replaces_kernels or not self.is_rehearsed
        found = dict.fromkeys(values if is_thorough else (), Odds.LONG)
        return found | {bet.value: bet.odds} if bet else found

    def _lacks(self, move: Move) -> list[str]:
        return self.work.interpreters[self.work.python].lacks(move.cell.settings)

    def _move(self, slot: str, odds: Odds, /, **settings: Any) -> Move:
        return Move(slot, make_cell(self.work.python, "default", **settings), odds)
