"""Arguments that change how the work is done but not what it is, such as `n_jobs`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from corewise.changes.base import Setting
from corewise.records.cells import Layout


class Params(Setting):
    about = "Arguments laid over the workload's; the work is the same."
    values = "arguments"
    default: Any = {}  # noqa: RUF012 - it is only ever compared
    rank = 100
    reaches_scripts = False

    def arrange(self, value: dict[str, Any], layout: Layout) -> Layout:
        return replace(layout, params=value)


SETTING = Params()
