"""Any other variables."""

from __future__ import annotations

from typing import Any

from corewise.changes.base import Setting, Start
from corewise.records.errors import SkipError
from corewise.records.variables import COUNTS


class Env(Setting):
    about = "Variables laid over the workload's."
    values = "variables"
    default: Any = {}  # noqa: RUF012 - it is only ever compared
    rank = 100  # they overrule what other settings set
    from_outside = True
    needs_code = False

    def require(self, value: dict[str, str | None], start: Start) -> None:
        for name in value:
            if name in COUNTS and not start.layout.as_today:
                raise SkipError(
                    f"the mode sets {name}; vary `threads` or `threads_per_worker` instead"
                )

    def variables(self, value: dict[str, str | None], start: Start) -> dict[str, str | None]:
        return value


SETTING = Env()
