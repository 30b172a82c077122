"""The works and their orders, as each search and the results' index store them."""

from pathlib import Path
from typing import Any

from corewise.records.orders import Order, Plan, PlannedWork
from corewise.records.storage import FORMAT_VERSION, as_stored, from_stored
from corewise.records.work import Work
from corewise.targets import target_of
from corewise.workflow.folders import Folders
from corewise.workflow.store import StoreError, check_version, read_json


def to_json(plan: Plan, **more: Any) -> dict[str, Any]:
    works = [
        {"work": as_stored(work), "orders": list(map(as_stored, orders))} for work, orders in plan
    ]
    return {"format_version": FORMAT_VERSION, "works": works, **more}


def read(path: Path) -> Plan:
    data = read_json(path)
    try:
        check_version(path, data["format_version"])
        return list(map(_planned_work, data["works"]))
    except (KeyError, TypeError, ValueError):
        raise StoreError(f"{path} is missing or damaged; run the workflow to write it") from None


def round_paths(plan: Plan, folders: Folders) -> list[Path]:
    paths = (path for _, orders in plan for order in orders for path in folders.rounds_of(order))
    return list(dict.fromkeys(paths))


def _planned_work(data: dict[str, Any]) -> PlannedWork:
    orders = [from_stored(Order, one) for one in data["orders"]]
    return PlannedWork(from_stored(Work, data["work"]), orders)


def has_search(work: Work) -> bool:
    """Whether anything may have to be measured after its matrix."""
    return not work.only_inspects or work.against is not None or _is_mapped(work)


def _is_mapped(work: Work) -> bool:
    return target_of(work).is_command and not work.is_compared


def only_inspects(plan: Plan) -> bool:
    return all(work.only_inspects and not work.against for work, _ in plan)
