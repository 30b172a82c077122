"""The user's own edits, as files in the form of `git diff`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from corewise.changes.base import Setting


class Diffs(Setting):
    about = "Files with diffs to apply to a script; `try` has the tuner try them."
    values = "files"
    default: Any = []  # noqa: RUF012 - it is only ever compared
    rank = 0
    not_for_functions = "compare two versions of the function with `against`"

    def phrase(self, value: Sequence[str]) -> str:
        return " + ".join(map(os.path.basename, value))


SETTING = Diffs()
