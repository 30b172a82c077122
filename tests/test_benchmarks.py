"""The benchmarks that cut into handed scripts still fit them."""

import sys

import pytest

from project import ROOT

CONTEST = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
import contest
from corewise.report.answer import answer_for
from harness import Run
from peers import plain_script

workload = {"use": "sleep_loop", "modes": ["multiprocessing"], "threads": 4}
run = Run(Path("run").absolute(), [workload], rounds=4, seconds=0.05)
[study] = run.finish().studies()
contest.SLICE_S, contest.CYCLES = 0.05, 1
scripts = {1: plain_script(study), 4: answer_for(study).best.script}
field = {n: contest.Contender(run.folder / str(n), script, {}, n) for n, script in scripts.items()}
print("counted", *(rate > 0 for rate in contest.one_round(field).values()))
"""


@pytest.mark.slow
@pytest.mark.sleeps
def test_a_contest_counts_the_steps_of_every_worker(project):
    output = project.run(ROOT / "benchmarks", command=[sys.executable, "-c", CONTEST])
    assert "counted True True" in output
