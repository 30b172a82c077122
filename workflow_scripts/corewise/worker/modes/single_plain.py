"""One worker in the main thread, in a plain script."""

from __future__ import annotations

from corewise.worker.plain.building import build_workload, cpus_of
from corewise.worker.plain.shapes import MakeRepeat
from corewise.worker.plain.timing import time_steps


def main(make_repeat: MakeRepeat) -> None:
    time_steps(make_repeat(build_workload(cpus_of(0)), 0), side_by_side=1)
