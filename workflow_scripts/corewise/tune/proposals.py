"""The cells that the tuner would like to try, from the scores so far. The best bet comes first."""

import itertools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from corewise.analyse.effort import equals_today
from corewise.analyse.objections import objection
from corewise.analyse.ranking import EASIER_SHARE, score
from corewise.analyse.study import Study
from corewise.changes import SETTINGS, is_costly, is_other_work, replaces_kernels
from corewise.changes.base import Setting
from corewise.config.cells import layout_of, make_cell, with_settings
from corewise.records.cells import Cell
from corewise.records.modes import MODES
from corewise.tune.costs import MOST_IN_HEAT
from corewise.tune.space import MOST_WAITING_WORKERS, Space, Split, is_moot

# One round is good to about 10%, so only a change this far behind is a clear loser.
CLEAR_LOSS = 0.85
CLEAR_GAIN = 1.05
# The three allocators may all help, and must stay in the upper half.
LEAST_TRIALS_FOR_MEDIAN = 6
# What relieves the main cause comes first. What relieves another moves up the list by this factor.
FAVOUR = 3
# Settings may reorder the best two layouts; they seldom lift the third.
LAYOUTS_TO_COMBINE = 2
# Nor one that is further behind the first than this.
SECOND_LAYOUT_FROM = 0.8
# The best of many single rounds is usually among the first three.
RACERS = 3
# One launch with a lucky heap can make a baseline this much harder to beat.
UNLUCKY = 0.6
# A leader that waits may double its workers twice beyond the first trials.
MOST_REFINED_WAITERS = 4 * MOST_WAITING_WORKERS


@dataclass(frozen=True)
class Scores:
    """Higher is better. A cell that was tried and did not run has no score."""

    by_cell: Mapping[Cell, float]
    barred: frozenset[Cell]
    """Over a limit, or with changes to the results that are not allowed."""

    @classmethod
    def of(cls, study: Study, space: Space) -> "Scores":
        ran = [outcome for outcome in study.cells if outcome.ok]
        by_cell = {outcome.cell: score(outcome, study.work).value for outcome in ran}
        if equals_today(study, space.base):  # it is never tried, but changes are made to it
            by_cell.setdefault(space.base, by_cell[study.work.default])
        return cls(
            by_cell=by_cell,
            barred=frozenset(o.cell for o in ran if objection(o, study.target)),
        )

    def ranked(self, cells: Iterable[Cell] | None = None) -> list[Cell]:
        usable = [
            cell
            for cell in (self.by_cell if cells is None else cells)
            if cell in self.by_cell and cell not in self.barred and cell.mode != "default"
        ]
        return sorted(usable, key=lambda cell: (-self.by_cell[cell], cell))


def singles(space: Space, scores: Scores) -> list[Cell]:
    """Each layout, and each setting by itself, with what the diagnosis points to first."""
    causes = space.situation.causes
    places: dict[Cell, tuple[bool, float]] = {}

    def enter(cell: Cell, place: int, relieves: Sequence[str]) -> None:
        is_favoured = any(cause in relieves for cause in causes)
        places[cell] = (causes[0] not in relieves, place / FAVOUR if is_favoured else place)

    # Layouts take the even places and settings the odd, so that a small budget samples both.
    for at, cell in enumerate(space.layouts()):
        enter(cell, 2 * at, MODES[cell.mode].relieves)
    for at, (setting, value) in enumerate(space.changes()):
        enter(_with(space.base, setting, value), 2 * at + 1, setting.relieves)
    return sorted(places, key=lambda cell: places[cell])


def exports(space: Space, scores: Scores) -> list[Cell]:
    """Each runtime on today's layout, and on the boldest other. They share one export.

    Fewer bits may pay in a runtime that gains nothing without them, so those come too if allowed.
    """
    layouts = [space.base, *space.layouts()[:1]]
    ways = list(filter(space.is_installed, space.replacements()))
    exact = [with_settings(layout, **way) for layout in layouts for way in ways]
    lossy = [
        _with(cell, setting, value)
        for setting, value in space.changes()
        if setting.changes_results and setting.name in space.allowed
        for cell in exact[: len(ways)]
    ]
    # That layout alone may do as well, and would not be tried once trials build on a runtime.
    in_torch = layouts[1:] if ways else []
    return [*exact, *in_torch, *lossy]


def combinations(space: Space, scores: Scores) -> list[Cell]:
    """All the promising settings at once, on the best layouts; then with second-best values."""
    promising = _promising_values(space, scores)
    best = {name: values[0] for name, values in promising.items()}
    mixes = [best]
    mixes += [best | {name: values[1]} for name, values in promising.items() if len(values) > 1]
    ranked = scores.ranked([space.base, *space.layouts()])
    bar = SECOND_LAYOUT_FROM * max((scores.by_cell[cell] for cell in ranked), default=0)
    close = [cell for cell in ranked if scores.by_cell[cell] >= bar]
    layouts = close[:LAYOUTS_TO_COMBINE] or [space.base]
    found = [_carry_over(mix, cell, space) for mix in mixes for cell in layouts]
    if not space.reaches_code:  # variables are few, so there is room for each on another layout
        others = [cell for cell in ranked if cell != space.base][:1]
        changes = [{setting.name: value} for setting, value in space.changes()]
        found += [_carry_over(change, cell, space) for cell in others for change in changes]
    return found


def neighbours(space: Space, scores: Scores) -> list[Cell]:
    """The leader with other counts, without each of its settings, and with those meant for it."""
    ranked = scores.ranked()
    if not ranked:
        return []
    leader = ranked[0]
    found = [space.cell(s, leader.settings, leader.python) for s in _other_splits(space, leader)]
    for name in leader.settings.keys() - space.today.settings.keys() - {"threads_per_worker"}:
        found.append(with_settings(leader, **{name: SETTINGS[name].default}))
    found.sort(key=lambda cell: (cell.threads == leader.threads, cell))
    found += [cell for cell in _on_leader(space, leader) if _is_cheap(cell, leader)]
    return list(filter(space.fits, found))


def costly_changes(space: Space, scores: Scores) -> list[Cell]:
    """On the leader alone, and last: each costs as much as ten other trials."""
    ranked = scores.ranked()
    cells = _on_leader(space, ranked[0]) if ranked else []
    return [cell for cell in cells if is_costly(_added(cell, ranked[0]))]


def other_work(space: Space, scores: Scores) -> list[Cell]:
    """What the leader would give for other work, which is only shown."""
    ranked = [cell for cell in scores.ranked() if not is_costly(cell.settings)]
    cells = _on_leader(space, ranked[0]) if ranked else []
    return [cell for cell in cells if is_other_work(cell.settings)]


def racers(space: Space, scores: Scores) -> list[Cell]:
    """Those at the front get more rounds, since the best of many single rounds is partly luck.

    The simplest cell that is close behind runs too: it wins if the race ends in a tie. So do the
    leader's near twins, since a few percent show only among sides that share a baseline's turns.
    """
    ranked = scores.ranked()

    def within(share: float) -> list[Cell]:
        bar = share * scores.by_cell[ranked[0]]
        return [cell for cell in ranked if scores.by_cell[cell] >= bar]

    if not ranked:
        return []
    simplest = min(within(EASIER_SHARE), key=lambda c: (MODES[c.mode].effort, len(c.settings)))
    in_reach = within(UNLUCKY)
    far_behind = set(ranked) - set(in_reach)
    twins = [cell for cell in _near_twins(space, ranked[0]) if cell not in far_behind]
    front = [*in_reach[:RACERS], simplest, *twins]
    # A runtime has had one round, and torch the best of a dozen.
    front[1:1] = [cell for cell in within(CLEAR_LOSS) if replaces_kernels(cell.settings)][:1]
    return list(dict.fromkeys(front))[:MOST_IN_HEAT]


def _near_twins(space: Space, leader: Cell) -> list[Cell]:
    layout = layout_of(leader, space.today)
    by_setting = [
        [_with(leader, setting, value) for value in setting.rivals(space.situation, layout)]
        for setting in SETTINGS.values()
        if not is_moot(setting, leader)
    ]
    # Each setting's first value comes before any one's second.
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_setting))
    return [
        cell for cell in in_turn if cell and cell != leader and space.is_installed(cell.settings)
    ]


def _with(cell: Cell, setting: Setting, value: Any) -> Cell:
    return with_settings(cell, **{setting.name: value})


def _promising_values(space: Space, scores: Scores) -> dict[str, list[Any]]:
    """By setting, the best first."""
    default = make_cell(space.python, "default")
    reference = scores.by_cell.get(space.base) or scores.by_cell.get(default, 1.0)
    trials = {_with(space.base, *change): change for change in space.changes()}
    # That figure is from another minute, in which threads may have gained less. Most settings do
    # nothing, so the middle of the trials tells what the unchanged run would have shown now.
    shown = [scores.by_cell[cell] for cell in trials if cell in scores.by_cell]
    if len(shown) >= LEAST_TRIALS_FOR_MEDIAN:
        reference = max(reference, statistics.median_low(shown))
    found: dict[str, list[Any]] = {}
    for cell in scores.ranked(trials):
        setting, value = trials[cell]
        bar = CLEAR_LOSS if setting.pays_with_others else CLEAR_GAIN
        if scores.by_cell[cell] >= bar * reference:
            found.setdefault(setting.name, []).append(value)
    return found


def _carry_over(settings: Mapping[str, Any], cell: Cell, space: Space) -> Cell:
    layout = layout_of(cell, space.today)
    suited = {name: value for name, value in settings.items() if SETTINGS[name].suits(layout)}
    return with_settings(cell, **suited)


def _other_splits(space: Space, leader: Cell) -> list[Split]:
    counted = MODES[leader.mode].counts
    if counted is None:
        return []
    count, each = leader.threads, leader.settings.get("threads_per_worker", 1)
    pairs = [(count * 2, max(1, each // 2)), (count // 2, each)]
    if counted == "workers" and space.has_pools:
        pairs += [(count // 2, each * 2), (count, each // 2)]
    most = MOST_REFINED_WAITERS if space.waits and counted != "native_threads" else space.cores
    return [
        Split(leader.mode, workers, threads)
        for workers, threads in pairs
        if workers > 1 and 0 < workers * threads <= most
    ]


def _on_leader(space: Space, leader: Cell) -> list[Cell]:
    layout = layout_of(leader, space.today)
    return [
        _with(leader, setting, value)
        for setting in SETTINGS.values()
        if not is_moot(setting, leader)
        for value in setting.trials_on_leader(space.situation, layout)
    ]


def _added(cell: Cell, leader: Cell) -> dict[str, Any]:
    return {name: value for name, value in cell.settings.items() if name not in leader.settings}


def _is_cheap(cell: Cell, leader: Cell) -> bool:
    return not (is_costly(_added(cell, leader)) or is_other_work(cell.settings))
