"""A user's folder, in which tests run the real Snakemake or a real round."""

import json
import os
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from corewise.config.load import validate
from corewise.measure.round import Supervisor
from corewise.measure.target import Comparison
from corewise.records.orders import Order
from corewise.system.machine import read_host
from corewise.targets import target_of
from corewise.workflow.configs import read_file
from corewise.workflow.planner import Planner

ROOT = Path(__file__).parent.parent
WORKLOADS = Path(__file__).parent / "workloads"
SNAKEMAKE = [sys.executable, "-m", "snakemake", "-s", str(ROOT / "Snakefile"), "--cores", "4"]
COREWISE = [sys.executable, "-m", "corewise"]
# Root becomes a user with no privileges, who still owns root's files and so can read this Python.
AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


def after(setup):
    """A prefix that runs shell lines as root of a namespace of its own, and then the command."""
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{setup}\nexec "$@"', "-"]


def has_namespaces():
    return subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode == 0


def contents(folder, but=()):
    """Every file, link and folder below, as it is."""
    paths = [path for path in folder.rglob("*") if not set(but) & set(path.parts)]
    return {path: path.read_bytes() if path.is_file() else path.is_symlink() for path in paths}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Project:
    def __init__(self, folder, **keys):
        """`keys` go into every config."""
        self.keys = keys
        self.folder = Path(folder)
        self.results = self.folder / "results"
        self.mark = uuid.uuid4().hex

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def config(self, *workloads, **top):
        top = {"rounds": 1, "seconds": 0.02, "threads": [2], "inspect": False, **self.keys, **top}
        self.write("config.yaml", json.dumps({**top, "workloads": workloads}, ensure_ascii=False))

    def start(self, *flags, env=None, command=SNAKEMAKE, **more):
        return subprocess.Popen(
            [*command, *map(str, flags)],
            cwd=self.folder,
            env={**os.environ, "TEST_MARK": self.mark, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **more,
        )

    def run(self, *flags, status=0, **more):
        process = self.start(*flags, **more)
        output = process.communicate(timeout=900)[0]
        assert process.returncode == status, output
        return output

    def one_round(self, *workloads, prefix=(), env=None, **top):
        self.config(*workloads, **top)
        command = [*prefix, sys.executable, str(ROOT / "tests/one_round.py")]
        return json.loads(self.run(command=command, env=env).splitlines()[-1])

    def summary(self):
        return pq.read_table(self.results / "summary.parquet").to_pylist()

    def timings(self):
        return pq.read_table(self.results / "timings.parquet").to_pandas()

    def advice(self):
        return json.loads((self.results / "advice.json").read_text())["workloads"]

    def rounds(self):
        return {path: path.read_bytes() for path in self.results.glob("rounds/*/*.json")}

    def processes(self):
        found = psutil.process_iter(["environ"])
        return [p for p in found if (p.info["environ"] or {}).get("TEST_MARK") == self.mark]

    def plan(self, *workloads, **top):
        if workloads:
            self.config(*workloads, **top)
        source, folder = read_file(self.folder / "config.yaml")
        return Planner(source, validate(source), folder, lambda _: None).plan()

    def measure(self, work, cell, stage="tune"):
        order = Order(cell, stage, 1)
        comparison = Comparison.of(target_of(work), order)
        [found] = Supervisor([comparison], 1, read_host(), self.folder / "compiled").measure()
        return found
