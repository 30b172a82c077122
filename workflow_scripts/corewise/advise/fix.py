"""A cell as variables and lines, in the form in which it was measured."""

from corewise.analyse.study import Outcome
from corewise.changes import each_of
from corewise.changes.base import Start
from corewise.config import variables
from corewise.config.cells import layout_of
from corewise.measure.target import POOL_OWNERS, Target
from corewise.records.fix import Fix, Lines
from corewise.records.machine import Machine


def make_fix(target: Target, machine: Machine, outcome: Outcome) -> Fix:
    work, own = target.work, outcome.own
    layout = layout_of(outcome.cell, work.today)
    patch = own.records[0].patch
    written = patch.places if patch else {}
    lines = Lines()
    for setting, value in each_of(layout.settings):
        if setting.name not in written:
            lines += setting.lines(value, work.profile.shape)
    start = Start.of(layout, machine, work)
    changed = variables.changes(start, written)
    if not (own.read_back.pools or target.may_import(*POOL_OWNERS)):  # nothing would read them
        for name in variables.SET_COUNTS:
            changed.pop(name, None)
    return Fix(
        cell=outcome.cell,
        layout=layout,
        variables=changed,
        lines=lines,
        overrides=own.read_back.overrides,
        masks=own.records[-1].masks,
        steps_per_s=own.rate.value / own.items_per_step,
        patch=patch,
        code=own.records[0].code,
    )
