"""The list of works and their orders, as the plan, the stages and the results' index store it."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from corewise.flow.folders import Folders
from corewise.flow.store import StoreError, check_version, read_json
from corewise.measure.records import FORMAT_VERSION
from corewise.plan.cells import Order, Work

Ledger = list[tuple[Work, list[Order]]]


def to_json(ledger: Ledger, **more: Any) -> dict[str, Any]:
    works = [{"work": asdict(work), "orders": list(map(asdict, orders))} for work, orders in ledger]
    return {"format_version": FORMAT_VERSION, "works": works, **more}


def read(path: Path) -> tuple[Ledger, dict[str, Any]]:
    data = read_json(path)
    try:
        check_version(path, data["format_version"])
        return [
            (Work.from_json(entry["work"]), list(map(Order.from_json, entry["orders"])))
            for entry in data["works"]
        ], data
    except (KeyError, TypeError):
        raise StoreError(f"{path} is missing or damaged; run the workflow to write it") from None


def round_paths(ledger: Iterable[tuple[Work, list[Order]]], folders: Folders) -> list[Path]:
    paths = (path for _, orders in ledger for order in orders for path in folders.rounds_of(order))
    return list(dict.fromkeys(paths))
