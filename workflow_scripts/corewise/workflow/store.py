"""Writes files whole or not at all, and tells a damaged round from a good one."""

import contextlib
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from corewise.records.orders import Order
from corewise.records.rounds import Round
from corewise.records.storage import FORMAT_VERSION, as_stored, from_stored
from corewise.records.work import Work
from corewise.workflow.folders import Folders

PARTIAL = ".partial"
ENVELOPE = re.compile(rb'\{"format_version": (\d+), "crc32": (\d+), "round": (.*)\}\s*', re.DOTALL)


class StoreError(Exception):
    """The results folder cannot be used. The message names the file and says what to do."""


class DamagedError(StoreError):
    pass


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes `path`'s place only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, private: bool = False) -> None:
    with replacing(path) as partial:
        partial.touch(0o600 if private else 0o666)
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, data: Any, private: bool = False) -> None:
    write_text(path, json.dumps(data), private)


def read_json(path: Path, otherwise: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return otherwise


def write_round(path: Path, record: Round) -> None:
    body = json.dumps(asdict(record), separators=(",", ":"))
    checksum = zlib.crc32(body.encode())
    write_text(
        path, f'{{"format_version": {FORMAT_VERSION}, "crc32": {checksum}, "round": {body}}}\n'
    )


def check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(f"{path} has format {version}, from a newer corewise; upgrade to read it")


def round_body(path: Path) -> bytes:
    found = ENVELOPE.fullmatch(path.read_bytes())
    if found is None or zlib.crc32(found[3]) != int(found[2]):
        raise DamagedError(f"{path} is damaged; run the workflow to measure it again")
    check_version(path, int(found[1]))
    return found[3]


def write_order_file(folders: Folders, work: Work, order: Order) -> None:
    data = {"work": as_stored(work), "order": as_stored(order)}
    write_json(folders.order_file(order.id), data, private=True)


def read_order_file(folders: Folders, order_id: str) -> tuple[Work, Order]:
    data = json.loads(folders.order_file(order_id).read_bytes())
    return from_stored(Work, data["work"]), from_stored(Order, data["order"])


def inspect_rounds(paths: Iterable[Path]) -> tuple[set[Path], list[Path], list[Path]]:
    """The stored rounds that are good, those that failed or were skipped, and the damaged."""
    good, unfinished, damaged = set(), [], []
    for path in paths:
        try:
            if json.loads(round_body(path))["status"] == "ok":
                good.add(path)
            else:
                unfinished.append(path)
        except DamagedError:
            damaged.append(path)
    return good, unfinished, damaged


def has_text(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()
