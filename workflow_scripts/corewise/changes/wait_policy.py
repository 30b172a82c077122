"""Whether idle OpenMP threads spin or sleep."""

from __future__ import annotations

import os
from collections.abc import Sequence

from corewise.changes.base import Loaded, Setting, Situation, Start, as_variable
from corewise.records.cells import Layout
from corewise.records.edits import Edit
from corewise.records.errors import SkipError
from corewise.records.sites import Sites
from corewise.records.variables import WAITING


class WaitPolicy(Setting):
    about = "How idle OpenMP threads wait."
    values = ("default", "passive", "active")
    default = "default"
    rank = 30
    from_outside = True
    needs_code = False
    relieves = ("spin_wait",)

    def variables(self, value: str, start: Start) -> dict[str, str | None]:
        return {**dict.fromkeys(WAITING), "OMP_WAIT_POLICY": value.upper()}

    def holds(self, value: str, loaded: Loaded) -> bool:
        if not any("omp" in pool for pool in loaded.pools):
            raise SkipError("wait_policy is an OpenMP setting, and this workload loads no OpenMP")
        return os.environ.get("OMP_WAIT_POLICY") == value.upper()

    def trials(self, situation: Situation) -> Sequence[str]:
        return ["passive"] if situation.may_use_torch else []

    def suits(self, value: str, layout: Layout, situation: Situation) -> bool:
        return layout.native_threads != 1  # one thread has no helpers to wait

    def phrase(self, value: str) -> str:
        return "idle threads asleep" if value == "passive" else "idle threads spinning"

    def edits(self, value: str, start: Start, sites: Sites) -> Sequence[Edit]:
        if any(name in start.variables for name in WAITING):  # the shell's must go
            return []
        return as_variable("OMP_WAIT_POLICY", value.upper(), "how idle threads wait")


SETTING = WaitPolicy()
