import os
import sys
from unittest.mock import ANY

import psutil
import pytest

from corewise.analyse.facts import from_counters
from corewise.causes import busy_machine
from corewise.config.cells import layout_of
from corewise.config.command_line import CommandLine
from corewise.measure.fingerprint import command_words
from corewise.measure.whole_run import beyond_ticks
from corewise.processes import shell
from corewise.records.counters import Counters
from corewise.records.fix import Fix, Lines
from corewise.report.announce import NO_BASH, about_writes
from corewise.system.threads import TICK_S
from corewise.targets import target_of
from made_up import cell, machine


def measure(project, command, of=None, **keys):
    [(work, _)] = project.plan({"command": command, "seconds": 0.001, **keys})
    return project.measure(work, of or cell("intra_op", 2))


@pytest.mark.usefixtures("real_writes")
def test_each_run_is_one_item_with_an_empty_scratch_folder_and_the_modes_variables(project):
    command = """
        echo $OMP_NUM_THREADS $(ls -A "$COREWISE_SCRATCH" | wc -l) $COREWISE_SCRATCH >> log
        touch "$COREWISE_SCRATCH/x"; sleep 0.01
    """
    found = measure(project, command)
    runs = [line.split() for line in (project.folder / "log").read_text().splitlines()]
    assert [run[:2] for run in runs] == [["1", "0"], ["2", "0"]]
    assert not any(os.path.exists(run[2]) for run in runs)
    assert [(turn.steps, turn.items) for turn in found.cell.turns] == [(1, 1)]


@pytest.mark.usefixtures("real_writes")
def test_copies_run_side_by_side(project):
    found = measure(project, "echo >> log; sleep 0.01", cell("multiprocessing", 3))
    assert (found.cell.turns[0].items, len((project.folder / "log").read_text())) == (3, 4)


@pytest.mark.usefixtures("real_writes")
def test_a_long_script_is_timed_by_its_progress_and_stopped_with_its_children(project):
    project.write(
        "long.py",
        """
        import subprocess, time
        child = subprocess.Popen(["sleep", "3600"], start_new_session=True)
        print(child.pid, file=open("children", "a"), flush=True)
        while True:
            print("noise")
            print("Train Epoch")
            time.sleep(0.05)
        """,
    )
    found = measure(project, "python long.py", stop_after=1.5, progress="^Train")
    assert found.status == "ok", found.reason
    assert 2 <= found.cell.turns[0].steps <= 30
    children = (project.folder / "children").read_text().split()
    assert len(children) == 2 and not any(psutil.pid_exists(int(pid)) for pid in children)


@pytest.mark.slow
def test_optimizer_steps_are_counted_and_the_users_sitecustomize_still_runs(project):
    project.write("site/sitecustomize.py", "MINE = True")
    project.write(
        "train.py",
        """
        import sitecustomize, time, torch
        assert sitecustomize.MINE
        one, other = (torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=1) for _ in "ab")
        for _ in torch.utils.data.DataLoader(range(12)):
            one.step(), other.step(), time.sleep(0.01)
        """,
    )
    [(work, _)] = project.plan(
        {
            "command": "python train.py",
            "stop_after": 120,
            "env": {"PYTHONPATH": "site"},
            "python": sys.executable,
        }
    )
    found = project.measure(work, work.default)
    assert found.status == "ok", found.reason
    assert found.cell.turns[0].steps == 11
    assert found.cell.turns[0].data_wait_s > 0
    assert found.baseline.read_back.pools["torch"] == 1


@pytest.mark.parametrize(
    ("command", "keys", "reason", "log"),
    [
        ("echo oops; exit 3", {}, "the command exited with status 3", "oops"),
        ("(echo oops; exit 3) 2>&1 | tee log", {}, "pipeline exited with status 3", "oops"),
        ("sh -c 'kill -9 $$' | cat; true", {}, "pipeline was killed", ANY),
        ("(cd /; false | cat)", {}, "the command exited with status 1", ""),
        ("sleep 600", {"timeout": 0.3}, "longer than the timeout of 0.3 s", ""),
        ("sleep 600", {"stop_after": 0.3}, "start-up has used up the 0.3 s", ""),
    ],
)
def test_a_command_that_cannot_be_timed_fails_with_the_reason(project, command, keys, reason, log):
    found = measure(project, command, **keys)
    assert (found.status, found.log_tail) == ("failed", log)
    assert reason in found.reason


@pytest.mark.usefixtures("real_writes")
def test_a_broken_pipe_is_no_crash_and_what_follows_it_runs(project):
    found = measure(project, "yes | head -1 && echo >> followed")
    assert found.status == "ok" and (project.folder / "followed").exists()


def test_without_bash_the_plan_warns_of_a_pipeline(project, monkeypatch):
    [planned] = plan = project.plan({"command": "true | cat"})
    missing = {order.id: 1 for order in planned.orders}
    assert NO_BASH not in about_writes(plan, missing)
    monkeypatch.setattr(shell, "bash", lambda: None)
    assert NO_BASH in about_writes(plan, missing)
    assert project.measure(planned.work, cell("serial")).status == "ok"


def test_a_tick_of_the_idle_clock_does_not_make_a_short_command_look_crowded():
    short = Counters(window_s=TICK_S, cpu_s=0.002, foreign_s=0.9 * TICK_S)
    assert busy_machine.suspect(from_counters(machine(2), [short]))
    assert not busy_machine.suspect(from_counters(machine(2), [beyond_ticks(short)]))


@pytest.mark.parametrize(
    ("command", "variables", "bare"),
    [
        ("A=1 B='x y' python t.py", {"A": "1", "B": "x y"}, "python t.py"),
        ("env A=1 python t.py 2>&1 | tee log", {"A": "1"}, "python t.py 2>&1 | tee log"),
        ("cd src && export A=1; a && b", {"A": "1"}, "cd src && a && b"),
        ("A=1 python prepare.py && python t.py", {}, None),
        ("A=1 python t.py $A", {}, None),
        ("A=$(nproc) python t.py", {}, None),
        ("TMPDIR=/data python t.py", {}, None),
        ("python t.py A=1", {}, None),
    ],
)
def test_only_a_variable_that_holds_for_the_whole_command_is_taken_from_it(
    command, variables, bare
):
    line = CommandLine.of(command)
    assert (line.variables, line.bare) == (variables, bare or command)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("A=1 .venv/bin/python3 -u 'my t.py' --lr=1", ["my t.py", "--lr=1"]),
        ("python -m pkg.train", ["-m", "pkg.train"]),
        ("python -O t.py", None),
        ("python t.py *.csv", None),
        ("python t.py > log", None),
        ("cd src && python t.py", None),
    ],
)
def test_only_a_plain_start_of_one_script_may_be_forked(command, words):
    assert CommandLine.of(command).python_words == words


@pytest.mark.usefixtures("real_writes")
def test_a_variable_in_front_of_the_command_is_todays_and_is_varied_and_mended(project):
    project.write("t.py", "import os\nprint(os.environ['OMP_NUM_THREADS'], file=open('log', 'a'))")
    [(work, _)] = project.plan({"command": "OMP_NUM_THREADS=3 X=1 python t.py", "seconds": 0.001})
    assert work.variables["OMP_NUM_THREADS"] == "3" and "X" not in work.variables
    project.measure(work, cell("intra_op", 2), "confirm")
    assert (project.folder / "log").read_text().split() == ["3", "2"]
    two = cell("intra_op", 2)
    fix = Fix(two, layout_of(two, work.today), {"OMP_NUM_THREADS": "2"}, Lines(), [], None, 1)
    assert target_of(work).deliver(fix).paste.endswith("OMP_NUM_THREADS=2\nX=1 python t.py")


def test_a_variable_that_a_wrapper_sets_is_seen_and_the_cell_says_so(project):
    project.write("run.sh", "export OMP_NUM_THREADS=3\npython -c pass")
    found = measure(project, "sh run.sh")
    assert found.cell.read_back.variables["OMP_NUM_THREADS"] == "3"
    assert found.cell.overruled == ["OMP_NUM_THREADS"]


def test_inputs_named_in_a_command_are_found_but_not_redirections():
    words = command_words("cd src && python 'my train.py' --cfg=a.yaml -m pkg.run >> out.log")
    assert {"src/my train.py", "a.yaml", "pkg/run.py"} <= set(words)
    assert "out.log" not in words
