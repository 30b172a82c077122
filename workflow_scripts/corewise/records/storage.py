"""The versions of what is stored, and records as JSON and as hashes."""

from __future__ import annotations

import functools
import hashlib
import json
from dataclasses import asdict
from typing import Any, TypeVar

FORMAT_VERSION = 1
# Raise this when a change to how work is run could change a timing: all is then measured again.
METHOD_VERSION = 14

Record = TypeVar("Record")


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def stored_name(field: str) -> str:
    """A field that holds JSON text is stored without its suffix."""
    return field.removesuffix("_json")


def as_stored(record: Any) -> dict[str, Any]:
    """A record as JSON data."""

    def renamed(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {stored_name(name): value for name, value in fields}

    return asdict(record, dict_factory=renamed)


def from_stored(kind: type[Record], data: Any) -> Record:
    """Fields that the record no longer has are left out. Only corewise's own Python calls this."""
    of_any_kind: type = kind
    record: Record = reader_of(of_any_kind).validate_python(data)
    return record


@functools.cache
def reader_of(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
