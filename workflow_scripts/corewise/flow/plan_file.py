"""The works and their orders, as the first plan, each stage and the results' index store them."""

from pathlib import Path
from typing import Any

from corewise.flow.folders import Folders
from corewise.flow.store import StoreError, check_version, read_json
from corewise.records.orders import Order, Plan, PlannedWork
from corewise.records.storage import FORMAT_VERSION, as_stored
from corewise.records.work import Work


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
    except (KeyError, TypeError):
        raise StoreError(f"{path} is missing or damaged; run the workflow to write it") from None


def round_paths(plan: Plan, folders: Folders) -> list[Path]:
    paths = (path for _, orders in plan for order in orders for path in folders.rounds_of(order))
    return list(dict.fromkeys(paths))


def matrix_round_paths(plan: Plan, folders: Folders) -> list[Path]:
    """Those that are each the output of a job of their own."""
    own = [PlannedWork(work, [o for o in orders if not o.shares_a_job]) for work, orders in plan]
    return round_paths(own, folders)


def latest_stage(plan_folder: Path) -> Path:
    stages = plan_folder.glob("stage-*.json")
    first = plan_folder / "stage-0.json"
    return max(stages, key=lambda path: int(path.stem.removeprefix("stage-")), default=first)


def _planned_work(data: dict[str, Any]) -> PlannedWork:
    orders = list(map(Order.from_stored, data["orders"]))
    return PlannedWork(Work.from_stored(data["work"]), orders)


def only_inspects(plan: Plan) -> bool:
    """Then it has one job for each piece of work, and nothing to decide."""
    return all(work.only_inspects and not work.against for work, _ in plan)
