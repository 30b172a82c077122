import subprocess
import sys

import psutil
import pytest

from corewise.analyse.facts import of_observation
from corewise.cli import main
from corewise.profile.observe import observe
from project import COREWISE, wait_until


def test_init_never_overwrites(project, capsys):
    assert main(["init", str(project.folder)]) == 0
    project.write("config.yaml", "mine")
    assert main(["init", str(project.folder)]) == 2
    assert "exists already" in capsys.readouterr().err
    assert (project.folder / "config.yaml").read_text() == "mine"


def test_run_passes_flags_on_and_reads_a_config_that_snakemake_would_refuse(project):
    (project.folder / "c.yaml").write_bytes(
        "workloads: {use: cpu_loop, modes: serial}".encode("utf-16")
    )
    output = project.run(
        "run", "--configfile", "c.yaml", "-n", "--config", "rounds=7", command=COREWISE
    )
    assert "15 jobs to run" in output  # with the inspection
    assert not project.results.exists()


def test_tune_leaves_its_config_and_goes_through_every_stage(project):
    project.write("corewise-tune.yaml", "# mine")
    flags = [
        "--param",
        "delay=0.005",
        "--budget",
        "14",
        "--rounds",
        "2",
        "--config",
        "seconds=0.03",
    ]
    project.run("tune", "sleep_loop", *flags, command=COREWISE)
    assert (project.folder / "corewise-tune.yaml").read_text() == "# mine"
    assert "delay: 0.005" in (project.folder / "corewise-tune-2.yaml").read_text()
    assert {"matrix", "tune", "confirm"} <= set(project.timings().stage)
    measured = project.rounds()
    project.run(
        "run",
        "--configfile",
        "corewise-tune-2.yaml",
        "--config",
        "seconds=0.03",
        "-R",
        "search",
        command=COREWISE,
    )
    assert project.rounds() == measured


def test_tune_keeps_a_commands_words_apart(project):
    output = project.run(
        "tune", "-n", "--", "python", "my train.py", "--lr", "1;2", command=COREWISE
    )
    assert "`python 'my train.py' --lr '1;2'` will run" in output


@pytest.mark.parametrize(
    "words", [["tune"], ["tune", "missing.py:build"], ["why", "99999999"], ["report"]]
)
def test_a_mistake_gives_one_line_and_writes_nothing(project, monkeypatch, capsys, words):
    monkeypatch.chdir(project.folder)
    assert main(words) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert list(project.folder.iterdir()) == []


JOB = """
import signal, threading, time
for number in (signal.SIGCONT, signal.SIGUSR1, signal.SIGTRAP):
    signal.signal(number, lambda *_: open("signalled", "w"))
def work():
    while True:
        {step}
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
open("ready", "w")
time.sleep(600)
"""


@pytest.mark.parametrize(("step", "holds_the_gil"), [("pass", True), ("time.sleep(0.5)", False)])
def test_why_sees_who_waits_for_the_gil_and_leaves_the_job_alone(
    project, capsys, step, holds_the_gil
):
    job = subprocess.Popen([sys.executable, "-c", JOB.format(step=step)], cwd=project.folder)
    try:
        wait_until((project.folder / "ready").exists)
        assert (of_observation(observe(job.pid, 0.5)).gil_waiters > 0.5) == holds_the_gil
        assert main(["why", str(job.pid), "--seconds", "0.5"]) == 0
        assert ("[gil]" if holds_the_gil else "[waiting]") in capsys.readouterr().out
        assert psutil.Process(job.pid).status() != "stopped"
        assert not (project.folder / "signalled").exists()
    finally:
        job.kill()
        job.wait()
