"""The versions of what is stored, and records as JSON and as hashes."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict
from typing import Any

FORMAT_VERSION = 1
# Raise this when a change to how work is run could change a timing: all is then measured again.
METHOD_VERSION = 10


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def as_stored(record: Any) -> dict[str, Any]:
    """A record as JSON data. A field that holds JSON text is stored without its suffix."""

    def renamed(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name.removesuffix("_json"): value for name, value in fields}

    return asdict(record, dict_factory=renamed)
