"""Runtimes and other batch sizes as cells: measured, judged, and handed over."""

import subprocess
import sys
from dataclasses import replace

import pytest

from corewise.analyse.objections import objection
from corewise.analyse.study import Outcome
from corewise.measure.installation import packages_for_settings
from corewise.records.orders import Order
from corewise.records.work import Goal, Installation, Interpreter, Profile
from corewise.report import trade_offs
from corewise.report.answer import answer_for
from corewise.runtimes.ambient import FOLDER_VARIABLE
from corewise.targets import target_of
from made_up import cell, machine, outcome, study, work
from project import COREWISE
from simulation import Simulation
from test_script_changes import group
from test_script_steps import brief_surveys, planned  # noqa: F401

PACKAGES = dict.fromkeys(("onnx", "onnxscript", "onnxruntime", "openvino"), "1")
ORT = cell("serial", runtime="onnxruntime")
INT8 = cell("serial", runtime="onnxruntime", precision="int8")
# The model's sleep is lost in an export and its caller's stays, so the gain is 2× on any machine.
MODELS = """
import time, torch

class Slow(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Linear(32, 4))

    def forward(self, x):
        time.sleep(0.01)
        return {"out": self.body(x)}

class Branching(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else x

def slow():
    return {"model": Slow(), "inputs": torch.randn(4, 8)}

def paced():
    model, x = Slow().requires_grad_(False), torch.randn(4, 8)
    return {"model": model, "step": lambda: time.sleep(0.01) or model(x)}

def scored():
    data = torch.randn(64, 8)
    expected = (model := Slow())(data)["out"].detach()

    def score(model):
        return 1 - float((model(data)["out"] - expected).norm())

    return {"model": model, "dataset": data, "batch_size": 4, "score": score}

def branching():
    return {"model": Branching(8, 8), "inputs": torch.ones(4, 8)}
"""
SCRIPT = """
import sys, time, torch
from models import Slow

torch.manual_seed(0)
model = Slow().eval()
with torch.no_grad():
    for step in range(int(sys.argv[1])):
        time.sleep(0.01)
        out = model(torch.ones(4, 2 + step % 7, 8))["out"]
print("seen", tuple(out.shape), round(float(out.sum()), 2))
if sys.argv[1] == "20":  # a rehearsal would see that this line differs
    print("in the runtime:", "onnxruntime" in sys.modules)
"""


def measured(project, function, *cells):
    project.write("models.py", MODELS)
    [(planned_work, _)] = project.plan({"use": f"models.py:{function}"})
    return [Outcome(Order(one, "tune", 1), [project.measure(planned_work, one)]) for one in cells]


def with_packages(packages, **more):
    profile = Profile("inputs", has_model=True, preload=["torch"], step_s=0.001)
    interpreter = Interpreter(
        "python", "", profile, packages_for_settings(Installation("3.11", packages))
    )
    return replace(work(**more), interpreters={"": interpreter})


@pytest.mark.slow
def test_int8_is_judged_on_several_batches_and_by_the_users_score(project):
    [found] = measured(project, "scored", INT8)
    assert found.rounds[0].checked_steps > 2
    assert 1e-4 < found.output_error < 0.1
    assert found.own.score < 0.99 < found.baseline.score
    assert [(use.precision, use.threads) for use in found.own.exports] == [("int8", 1)]


@pytest.mark.slow
def test_a_model_of_which_nothing_exports_is_skipped_with_the_reason(project):
    [found] = measured(project, "branching", ORT)
    assert found.status == "skipped"
    assert "depends on the values of its tensors" in found.failure.reason


@pytest.mark.slow
def test_another_batch_size_stacks_the_inputs_and_counts_their_items(project):
    [found] = measured(project, "slow", cell("serial", batch_size=10))
    assert (found.baseline.items_per_step, found.own.items_per_step) == (4, 10)


@pytest.mark.parametrize(
    ("goal", "score", "words"),
    [
        ({}, 0.9, "`allow: [precision]`"),
        ({"allow": ["precision"]}, 0.895, None),
        ({"allow": ["precision"], "max_error": 0.03}, 0.9, None),
        ({"allow": ["precision"], "max_error": 0.01}, 0.9, "above max_error"),
        ({"allow": ["precision"]}, 0.88, "max_score_drop"),
        ({"allow": ["precision"], "max_score_drop": 0.05}, 0.88, None),
    ],
)
def test_a_lossy_cell_must_be_allowed_and_within_both_limits(goal, score, words):
    lossy = outcome(INT8, 3.0, error=0.02, score=score, baseline={"score": 0.9})
    found = objection(lossy, target_of(work(goal=Goal(**goal))))
    assert words in found.reason if words else found is None


def test_speed_is_charted_against_error_only_where_something_is_lossy():
    exact = [outcome(cell("default"), 1.0), outcome(ORT, 2.0)]
    assert list(trade_offs.charts(study(*exact))) == []
    [chart] = trade_offs.charts(study(*exact, outcome(INT8, 3.0, error=0.02)))
    assert chart.title == "Speed against error"


def speed(of, cores):
    workers = min(of.threads, cores) if of.mode == "multiprocessing" else 1
    runtime = {"onnxruntime": 2.0, "openvino": 1.3}.get(of.settings.get("runtime"), 1)
    return workers * runtime


def tuned(packages, speed=speed, **more):
    goal = Goal(tune=True, budget_s=90, **more)
    return answer_for(Simulation(with_packages(packages, goal=goal), machine(2), speed).run())


def test_the_tuner_joins_a_runtime_with_a_layout():
    answer = tuned(PACKAGES)
    assert answer.best.outcome.cell == cell("multiprocessing", 2, runtime="onnxruntime")


def test_a_matrix_lists_its_other_batch_sizes_and_recommends_none():
    def larger(of, cores):
        return (of.settings.get("batch_size", 4) / 4) ** 0.5

    sizes = [cell("serial", batch_size=size) for size in (64, 16)]
    found = answer_for(Simulation(work(), machine(2), larger).run(*sizes)).to_json()
    small, large = found["batch_sizes"]
    assert (small["batch_size"], large["batch_size"], found["best"]) == (16, 64, None)
    assert large["items_per_s"] / small["items_per_s"] == pytest.approx(2, rel=0.1)


def test_a_runtime_that_only_helps_threads_does_not_hide_plain_processes():
    def by_processes(of, _):
        if "runtime" in of.settings:
            return 1.4
        return 1.9 if of.mode == "multiprocessing" else 1.0

    best = tuned(PACKAGES, by_processes).best.outcome.cell
    assert best.mode == "multiprocessing" and "runtime" not in best.settings


@pytest.mark.parametrize("best", ["onnxruntime", "openvino"])
def test_the_faster_of_two_runtimes_wins(best):
    def speed(of, _):
        return {best: 2.3, None: 1.0}.get(of.settings.get("runtime"), 2.0)

    assert tuned(PACKAGES, speed).best.outcome.cell.settings["runtime"] == best


def test_allowed_int8_is_tried_in_a_runtime_that_gains_nothing_without_it():
    def only_together(of, _):
        return 2.0 if of.settings.items() >= INT8.settings.items() else 1.0

    best = tuned(PACKAGES, only_together, allow=["precision"]).best
    assert best.outcome.cell.settings.items() >= INT8.settings.items()


def test_a_runtime_that_is_not_installed_is_named_and_not_tried():
    answer = tuned({name: "1" for name in PACKAGES if name != "openvino"})
    assert "`pip install openvino`" in answer.detail
    assert all(found.cell.settings.get("runtime") != "openvino" for found in answer.study.outcomes)


def test_a_new_version_of_a_runtime_makes_only_its_own_rounds_stale():
    works = [with_packages({**PACKAGES, "onnxruntime": version}) for version in "12"]
    ids = [{Order(one, "matrix", 1).placed(w).id for w in works} for one in (ORT, cell("serial"))]
    assert list(map(len, ids)) == [2, 1]


@pytest.mark.slow
def test_a_functions_fix_runs_as_pasted_and_so_does_its_file_alone(project):
    project.write("models.py", MODELS)
    workload = {"use": "models.py:paced", "modes": "serial", "settings": {"runtime": "onnxruntime"}}
    project.config(workload, rounds=4)
    assert "the first run exports the model" in " ".join(project.run().split())
    best = project.advice()[0]["best"]
    [export] = best["exports"]
    assert f"cp {export['file'].removesuffix('model.onnx')}exported_model.py ." in best["apply"]
    assert (project.folder / export["file"]).with_name("exported_model.py").exists()
    alone = "import sys; sys.modules['corewise'] = None\n"
    inputs = "import numpy; inputs = {'input_0': numpy.ones((9, 8), 'float32')}\n"
    lines = f"{alone}{inputs}{export['lines']}\nprint(outputs[0].shape, 'torch' in sys.modules)"
    assert "(9, 4) False" in project.run(command=[sys.executable, "-c", lines])
    project.write("fix.py", best["script"])
    env = {FOLDER_VARIABLE: str(project.folder / "exports")}
    assert "stays in torch" not in project.run(command=[sys.executable, "fix.py", "20"], env=env)
    assert list(project.folder.glob("exports/*/model.onnx"))


@pytest.mark.slow
def test_a_scripts_model_is_taken_over_as_it_runs(project):
    project.write("models.py", MODELS)
    project.write("run.py", SCRIPT)
    script = planned(project, f"{sys.executable} run.py 100000000")
    [(found, _)] = group(project, script, cell("serial", runtime="openvino"))
    [use] = found.own.exports
    assert (use.part, use.left_to_torch, found.differs) == ("Slow", {}, False)


@pytest.mark.slow
def test_a_scripts_patch_and_exec_both_give_its_old_output_from_the_runtime(project):
    project.write("models.py", MODELS)
    project.write("run.py", SCRIPT)
    workload = {"command": f"{sys.executable} run.py 100000000", "stop_after": "auto"}
    settings = {"runtime": "onnxruntime"}
    project.config({**workload, "modes": "serial", "settings": settings}, rounds=4, inspect=True)
    project.run()
    short, env = [sys.executable, "run.py", "20"], {FOLDER_VARIABLE: str(project.folder / "kept")}
    expected = project.run(command=short).strip().replace("False", "True")
    assert expected in project.run(command=[*COREWISE, "exec", "--", *short], env=env)
    subprocess.run(["git", "apply", "results/fix.patch"], cwd=project.folder, check=True)
    assert project.run(command=short, env=env).strip() == expected
