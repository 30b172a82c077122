"""Real inspections of wasteful work. Each waste takes most of the time, so noise cannot hide it."""

import json
import os
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from corewise.analyse.study import Outcome, Study
from corewise.cli import main
from corewise.profile import py_spy
from corewise.records.orders import Order
from corewise.report.answer import first_answer
from corewise.sandbox import processes
from corewise.targets import target_of
from project import COREWISE, ROOT, WORKLOADS, contents, wait_until

WASTEFUL = WORKLOADS / "wasteful.py"
WASTES = (
    *("slow_items", "one_sample"),
    *("garbage_collection", "dense_embedding"),
    *("checkpoints", "step_logging", "validation", "reloading", "slow_conversion", "slow_dtype"),
    *("anomaly_detection", "unused_gradients", "padding", "costly_optimizer", "hot_line"),
    *("waiting", "worker_restarts", "blocked_event_loop"),
)
REFUSING_SPY = "#!/bin/sh\necho 'Permission Denied: Try running again' >&2; exit 1\n"


def line_of(cause):
    lines = WASTEFUL.read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith(f"# {cause}"))


def inspected(project, workload):
    shutil.copy(WASTEFUL, project.folder)
    [(work, _)] = project.plan({**workload, "inspect": "only"}, seconds=0.2, writes="auto")
    found = project.measure(work, work.default, "inspect")
    assert found.status == "ok", (found.reason, found.log_tail)
    outcome = Outcome(Order(work.default, "inspect", 1), [found])
    return first_answer(Study(target_of(work), found.machine, [], [outcome])).to_json()


def function(project, name):
    return inspected(project, {"use": f"wasteful.py:{name}"})


def command(project, *words):
    return inspected(project, {"command": " ".join([sys.executable, *words]), "stop_after": "auto"})


def places(answer):
    return {cause["cause"]: (cause["file"], cause["line"]) for cause in answer["causes"]}


def cause_named(answer, name):
    return next(cause for cause in answer["causes"] if cause["cause"] == name)


@pytest.fixture
def ptrace_refused(project, monkeypatch):
    spy = project.write("bin/py-spy", REFUSING_SPY)
    spy.chmod(0o700)
    monkeypatch.setattr(py_spy, "program", lambda: str(spy))


@pytest.mark.parametrize("cause", WASTES)
@pytest.mark.slow
def test_a_waste_is_named_with_its_line(project, cause):
    answer = function(project, cause)
    assert places(answer).get(cause) == ("wasteful.py", line_of(cause)), answer
    ceilings = [one["ceiling"] for one in answer["causes"] if one["ceiling"]]
    assert ceilings == sorted(ceilings, reverse=True)
    assert "saturated" not in places(answer)


@pytest.mark.slow
def test_healthy_training_has_phases_and_operators_and_no_waste(project):
    answer = function(project, "healthy")
    assert set(places(answer)).isdisjoint(set(WASTES) - {"waiting"}), answer
    assert answer["phases"]["forward"] + answer["phases"]["backward"] > 0.7
    heaviest = answer["operators"][0]
    assert "mm" in heaviest["name"] and "512×768" in heaviest["shapes"]
    assert heaviest["dtype"] == "float32"


@pytest.mark.slow
def test_a_wait_for_a_child_is_charged_to_the_childs_line(project):
    answer = function(project, "in_a_pool")
    assert answer["phases"] is None
    assert answer["hot_lines"][0]["line"] == line_of("hot_line")


@pytest.mark.slow
def test_a_scripts_loader_is_replayed_and_its_images_are_measured(project):
    answer = command(project, "wasteful.py slow_items")
    assert (
        "1,080,000 pixels, and the model gets 1,024"
        in cause_named(answer, "slow_items")["evidence"]
    )
    assert "same batch again" in cause_named(answer, "data_loading")["evidence"]
    assert line_of("slow_items") in [line["line"] for line in answer["hot_lines"]]


@pytest.mark.slow
def test_without_ptrace_our_own_runs_still_get_their_lines(project, ptrace_refused):
    answer = command(project, "wasteful.py slow_conversion")
    assert places(answer)["slow_conversion"] == ("wasteful.py", line_of("slow_conversion"))
    warnings = " ".join(answer["warnings"])
    assert "ptrace is refused" in warnings
    assert f"torch warns at wasteful.py:{line_of('slow_conversion')}: Creating a tensor" in warnings


JOB = """\
import time
open("ready", "w")
while True:
    time.sleep(0.01)  # <b>naps</b>
"""
THREADED_JOB = """\
import threading, time
def work():
    while True:
        time.sleep(0.1)
        count = 1
        count += 1
threading.Thread(target=work).start()
"""


@pytest.fixture
def job(project):
    project.write("job.py", JOB)
    process = subprocess.Popen([sys.executable, "job.py"], cwd=project.folder)
    wait_until((project.folder / "ready").exists)
    yield str(process.pid)
    process.kill()
    process.wait()


def test_a_running_job_gets_its_line(job, capsys):
    assert main(["why", job, "--seconds", "1.5", "--json"]) == 0
    assert places(json.loads(capsys.readouterr().out))["waiting"] == ("job.py", 4)


def test_a_running_job_without_ptrace_gets_the_rest(job, ptrace_refused, capsys):
    assert main(["why", job, "--seconds", "1"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "There are no hot lines, since" in said and "ptrace is refused" in said
    assert "[waiting]" in said


def test_why_on_a_script_with_no_steps_gives_causes_and_a_results_folder(project):
    project.write("job.py", JOB)
    before = contents(project.folder)
    asked = [*COREWISE, "why", "--json", "--", sys.executable, "job.py"]
    done = subprocess.run(asked, cwd=project.folder, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert [answer] == project.advice()
    assert places(answer)["waiting"] == ("job.py", 4)
    assert "No steps were seen" in answer["timing"] and answer["best"] is None
    assert contents(project.folder, but=("results", ".snakemake", "corewise-why.yaml")) == before
    rows = pq.read_table(project.results / "profile.parquet").to_pylist()
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    stacks = json.loads((project.results / "stacks.speedscope.json").read_text())
    [profile] = stacks["profiles"]
    assert sum(profile["weights"]) == pytest.approx(profile["endValue"])
    assert max(map(max, filter(None, profile["samples"]))) < len(stacks["shared"]["frames"])
    assert "&lt;b&gt;naps" in (project.results / "report.html").read_text()
    assert "job.py:4" in project.run("report", command=COREWISE)


@pytest.mark.slow
def test_a_free_threaded_pythons_lines_do_not_come_from_py_spy(project):
    project.write("job.py", THREADED_JOB)
    python = ROOT / ".pythons/3.14t/bin/python"
    answer = inspected(project, {"command": f"{python} job.py", "stop_after": "auto"})
    assert answer["hot_lines"][0]["line"] == 4


def test_a_command_that_is_over_at_once_gets_no_cause(project):
    [cause] = inspected(project, {"command": "true", "stop_after": "auto"})["causes"]
    assert cause["cause"] == "unknown" and "too soon" in cause["evidence"]


@pytest.mark.slow
@pytest.mark.usefixtures("real_writes")
def test_a_tuner_says_why_first_and_takes_that_from_its_survey(project):
    counting = "open('starts', 'a').write('x')\nimport itertools, time\n"
    project.write(
        "job.py", f"{counting}for n in itertools.count():\n time.sleep(0.01)\n print('step', n)"
    )
    workload = {"command": f"{sys.executable} job.py", "stop_after": "auto", "modes": []}
    project.config(workload, inspect=True)
    project.run()
    assert (project.folder / "starts").read_text() == "xxx"  # the survey, and a round's two sides
    project.config({**workload, "tune": {"budget": 5}}, inspect=True)
    first, _, last = project.run().partition("Now trying")
    assert "First look: It spends its time waiting" in first and "job.py:4" in last


@pytest.mark.slow
def test_why_on_a_script_that_crashes_says_so_and_fails(project):
    output = project.run("why", "--", sys.executable, "-c", "1/0", command=COREWISE, status=1)
    assert "It did not run" in output and "ZeroDivisionError" in output


def test_a_secret_in_a_hot_line_is_not_stored(project, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "abcdef0123456789")
    step = "time.sleep(0.01 + 0 * len('abcdef0123456789'))"
    project.write("w.py", f"import time\ndef build():\n    return lambda: {step}")
    [line] = inspected(project, {"use": "w.py:build"})["hot_lines"]
    assert line["text"].endswith("len('$SERVICE_TOKEN'))")


def test_a_process_that_has_just_ended_can_still_be_asked_about():

    with subprocess.Popen(["true"]) as ended:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        assert not py_spy.is_free_threaded(ended.pid)
        assert [processes.link(ended.pid, name) for name in ("exe", "cwd")] == ["", ""]
