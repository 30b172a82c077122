"""The plan as the results folder holds it. People share that folder."""

import json
import os
from dataclasses import replace

from corewise.config.secret_words import Hider
from corewise.records.cells import Cell
from corewise.records.orders import Order, Plan, PlannedWork
from corewise.records.storage import canonical
from corewise.records.work import Work


def public(plan: Plan) -> Plan:
    """Without its variables, its paths and its secrets."""
    return [_planned(work, orders) for work, orders in plan]


def _planned(work: Work, orders: list[Order]) -> PlannedWork:
    hider = _hider(work)
    hidden = [
        replace(one, cell=_cell(one.cell, hider), leader=one.leader and _cell(one.leader, hider))
        for one in orders
    ]
    return PlannedWork(_work(work), hidden)


def _hider(work: Work) -> Hider:
    """It gives each secret the name that it has in the logs."""
    hider = Hider(os.environ)
    hider.found |= work.secrets
    return hider


def _work(work: Work) -> Work:
    hider = _hider(work)
    return replace(
        work,
        command=hider.data(work.command),
        params=_json(work.params, hider),
        today=_cell(work.today, hider),
        interpreters={name: replace(one, executable="") for name, one in work.interpreters.items()},
        against=work.against and _work(work.against),
        folder="",
        env={},
        secrets={},
        files={},
    )


def _cell(cell: Cell, hider: Hider) -> Cell:
    return replace(cell, settings_json=_json(cell.settings_json, hider))


def _json(text: str, hider: Hider) -> str:
    data = json.loads(text)
    hidden = hider.data(data)
    return text if hidden == data else canonical(hidden)
