"""Loads stored rounds for analysis."""

from pydantic import TypeAdapter

from corewise.analyse.study import Study, merged, studies
from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.records.work import Work
from corewise.targets import target_of
from corewise.workflow import plan_file
from corewise.workflow.folders import Folders
from corewise.workflow.store import StoreError, round_body

ROUND = TypeAdapter(Round)


def load_studies(folders: Folders, work: Work, orders: list[Order]) -> list[Study]:
    try:
        rounds = {
            order.id: [ROUND.validate_json(round_body(path)) for path in folders.rounds_of(order)]
            for order in merged(orders)
        }
    except FileNotFoundError as error:
        raise StoreError(f"{error.filename} is missing; run the workflow to measure it") from None
    return studies(target_of(work), orders, rounds)


def load_all_studies(folders: Folders) -> list[Study]:
    plan = plan_file.read(folders.index)
    return [study for work, orders in plan for study in load_studies(folders, work, orders)]
