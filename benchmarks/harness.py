"""Runs the real workflow in a scratch folder, for the scripts beside this one."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas

from corewise.analyse.study import Outcome
from corewise.config.load import validate
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison
from corewise.system.machine import read_host
from corewise.targets import target_of
from corewise.workflow import plan_file
from corewise.workflow.configs import read_file
from corewise.workflow.folders import Folders
from corewise.workflow.planner import Planner
from corewise.workflow.reading import load_studies

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "benchmarks/workloads"
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "4"]


def options(about, **defaults):
    """A flag for each default, and --keep to work in a folder that stays."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--keep", type=Path, help="work here, and reuse what is measured here")
    for name, value in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(value), default=value)
    found = parser.parse_args()
    found.scratch = tempfile.TemporaryDirectory(prefix="corewise-bench-")
    found.folder = (found.keep or Path(found.scratch.name)).absolute()
    return found


class Run:
    def __init__(self, folder, workloads, checkout=ROOT, **top):
        self.command = [*SNAKEMAKE, "-s", str(checkout / "Snakefile")]
        self.folder, self.results = folder, folder / "results"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.yaml").write_text(json.dumps({**top, "workloads": workloads}))

    def start(self, *flags, **more):
        with open(self.folder / "output.txt", "w") as log:
            return subprocess.Popen(
                [*self.command, *flags], cwd=self.folder, stdout=log, stderr=log, **more
            )

    def finish(self, *flags):
        """Also leaves the seconds taken and the largest process's memory in the attributes."""
        began = time.monotonic()
        _, status, usage = os.wait4(self.start(*flags).pid, 0)
        self.seconds, self.peak_mb = time.monotonic() - began, usage.ru_maxrss / 1024
        if status:
            sys.exit((self.folder / "output.txt").read_text())
        return self

    def advice(self):
        return json.loads((self.results / "advice.json").read_text())["workloads"]

    def summary(self):
        return pandas.read_parquet(self.results / "summary.parquet")

    def timings(self):
        return pandas.read_parquet(self.results / "timings.parquet")

    def studies(self):
        folders = Folders(self.results)
        return [load_studies(folders, *entry)[0] for entry in plan_file.read(folders.index)]


@dataclass
class Ran:
    status: int
    seconds: float
    advice: dict | None
    """The last entry of advice.json."""


def run_corewise(folder, results, action, *words):
    """What it prints is kept beside the results folder."""
    results.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "corewise", action, "--results", str(results), *words]
    began = time.monotonic()
    with open(results.with_suffix(".txt"), "w") as log:
        status = subprocess.call(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    seconds, path = time.monotonic() - began, results / "advice.json"
    advice = json.loads(path.read_text())["workloads"][-1] if path.exists() else None
    return Ran(status, seconds, advice)


def planned(folder, workload, **top):
    """A workload's `Work`, for measuring single rounds without Snakemake."""
    Run(folder, [workload], **top)
    source, where = read_file(folder / "config.yaml")
    with contextlib.chdir(folder):
        planner = Planner(source, validate(source), where, lambda _: None)
        [(work, _)] = planner.plan()
        planner.save()
    return work


def measure(work, order, cache=None):
    rounds = [
        Supervisor([Comparison.of(target_of(work), order)], n + 1, read_host(), cache).measure()[0]
        for n in range(order.rounds)
    ]
    found = Outcome(order, rounds)
    if not found.ok:
        sys.exit(found.failure.reason)
    return found


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
