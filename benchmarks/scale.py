"""How planning and reporting grow from 1,000 to 10,000 jobs.

The report is built from copies of real rounds, since measuring 10,000 would take hours.
"""

import subprocess
import sys
import time
from dataclasses import replace

from corewise.config.cells import make_cell
from corewise.config.load import validate
from corewise.records.orders import Order
from corewise.workflow import plan_file, store
from corewise.workflow.configs import read_file
from corewise.workflow.folders import Folders
from corewise.workflow.planner import Planner
from harness import Run, header, measure, options, planned, row

WORKLOAD = {"use": "cpu_loop", "modes": ["intra_op", "threading", "multiprocessing"]}


def fill(run, real):
    source, folder = read_file(run.folder / "config.yaml")
    works = Planner(source, validate(source), folder, lambda _: None).plan()
    folders = Folders(run.results)
    for _, orders in works:
        for order in orders:
            for number, path in enumerate(folders.rounds_of(order)):
                store.write_round(path, replace(real[order.cell.mode][number], number=number + 1))
    store.write_json(folders.index, plan_file.to_json(works))
    return len(plan_file.round_paths(works, folders))


def main():
    given = options(__doc__)
    work = planned(given.folder / "sample", WORKLOAD)
    cells = [make_cell("", mode, 2) for mode in ("default", *WORKLOAD["modes"])]
    real = {cell.mode: measure(work, Order(cell, "matrix", work.rounds)).rounds for cell in cells}
    header("jobs", "plan", "plan's memory", "report", "report's size")
    for values in (5, 50):
        sweep = {"iterations": [1000 + value for value in range(values)]}
        run = Run(
            given.folder / str(values), [{**WORKLOAD, "sweep": sweep}], threads=list(range(1, 14))
        )
        run.finish("--dry-run")
        jobs, began = fill(run, real), time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "corewise", "report", run.results],
            check=True,
            capture_output=True,
        )
        size = (run.results / "report.html").stat().st_size / 2**20
        row(
            f"{jobs:,}",
            f"{run.seconds:.1f} s",
            f"{run.peak_mb:.0f} MiB",
            f"{time.monotonic() - began:.1f} s",
            f"{size:.1f} MiB",
        )


if __name__ == "__main__":
    main()
